/** @import { Recording } from "./shape.js" */

/** The low bits of a place's flags. */
const KINDS = /** @type {const} */ (["other", "program", "library", "kernel"]);
const [INLINED, APPROXIMATE, GONE] = [4, 8, 16];
const LONGEST_WHOLE_NAME = 48;

/** What a merged span has for its place if its members differ. */
export const MIXED_PLACE = 2;

/**
 * Without C++'s template arguments and ABI tags, which crowd out what tells functions apart.
 * @param {string} name
 */
function shortened(name) {
  let short = name.replace(/\[abi:\w+\]/g, "");
  if (short.length <= LONGEST_WHOLE_NAME) return short;
  for (let before = ""; before !== short; ) {
    before = short;
    short = short.replace(/(?<=\w)(?<!operator)<[^<>]*>/g, "‹›");
  }
  return short.replaceAll("‹›", "<…>");
}

/** Functions, events and source lines, by number. Place 0 is the root of every tree. */
export class Places {
  /** @type {Map<number, string>} */
  #shortNames = new Map();
  #sharedNames = new Set();
  #recording;

  /** @param {Recording} recording */
  constructor(recording) {
    this.#recording = recording;
    const seen = new Set();
    for (const path of Object.keys(recording.sources)) {
      const name = recording.paths[Number(path)].split("/").at(-1);
      if (recording.sources[Number(path)].text === undefined) continue;
      (seen.has(name) ? this.#sharedNames : seen).add(name);
    }
    this.count = recording.names.length;
    this.object = recording.places.object;
    this.file = recording.places.file;
    this.line = recording.places.line;
  }

  /**
   * For a line, the function that it is in; for anything else, the place itself.
   * @param {number} place
   */
  functionOf(place) {
    return place - this.#recording.places.back[place];
  }

  /** @param {number} place */
  name(place) {
    return this.#recording.names[this.functionOf(place)];
  }

  /** @param {number} place */
  shortName(place) {
    const short = this.#shortNames.get(place) ?? shortened(this.name(place));
    this.#shortNames.set(place, short);
    return short;
  }

  /** @param {number} place */
  kind(place) {
    return KINDS[this.#recording.places.flags[place] & 3];
  }

  /** @param {number} place */
  isInlined(place) {
    return Boolean(this.#recording.places.flags[place] & INLINED);
  }

  /**
   * Whether its count may differ from how often its source ran.
   * @param {number} place
   */
  isApproximate(place) {
    return Boolean(this.#recording.places.flags[place] & APPROXIMATE);
  }

  /**
   * Whether Source can show it. The older side of a comparison has lines of another text.
   * @param {number} place
   */
  hasLine(place) {
    return this.line[place] > 0 && !(this.#recording.places.flags[place] & GONE);
  }

  /**
   * Whether its file is there to be read, and is no header of the system's.
   * @param {number} place
   */
  isOwn(place) {
    const { sources, paths } = this.#recording;
    const file = this.file[place];
    return sources[file]?.text !== undefined && !paths[file].startsWith("/usr/");
  }

  /**
   * With its folder, if another file has the same name.
   * @param {number} path
   */
  fileName(path) {
    const parts = this.#recording.paths[path].split("/");
    return parts.slice(this.#sharedNames.has(parts.at(-1)) ? -2 : -1).join("/");
  }

  /**
   * As in parser.c:285; empty if not even the file is known.
   * @param {number} place
   */
  source(place) {
    const name = this.fileName(this.file[place]);
    return this.line[place] ? `${name}:${this.line[place]}` : name;
  }

  /** @param {number} place */
  location(place) {
    const parts = [this.source(place), this.fileName(this.object[place])];
    return [this.isInlined(place) && "inlined", ...parts].filter(Boolean).join(" · ");
  }

  /**
   * The places of one of the recording's stacks, innermost first.
   * @param {number} stack
   */
  ofStack(stack) {
    const { parent, place } = this.#recording.stacks;
    const places = [];
    for (let node = stack; node; node = parent[node]) places.push(place[node]);
    return places;
  }
}
