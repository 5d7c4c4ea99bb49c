/** @import { Profile, Recording, Unit } from "./shape.js" */

/**
 * @typedef {{start: number, end: number}} Range
 *
 * @typedef {object} Measure One column of one profile.
 * @property {Profile} profile
 * @property {"count" | "value"} column
 * @property {string} name
 * @property {Unit} unit
 *
 * @typedef {object} Choices What the user has chosen, which every view follows.
 * @property {Range | null} range
 * @property {number | null} thread
 * @property {Measure | undefined} measure
 * @property {string} search
 * @property {string} view
 * @property {number} place The function or line last pointed out; 0 is none.
 * @property {boolean} dark
 */

/**
 * @param {Profile} profile
 * @returns {Measure[]}
 */
export function measuresOf(profile) {
  /** @type {Measure[]} */
  const measures = [
    { profile, column: "value", name: profile.valueName, unit: profile.unit },
    { profile, column: "count", name: profile.countName, unit: "" },
  ];
  return measures.filter((measure) => measure.name);
}

/**
 * Plain text matches anywhere in a name, whatever its case; /text/ is a regular expression.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
function matcherOf(search) {
  if (/^\/.+\/$/.test(search)) {
    try {
      const pattern = new RegExp(search.slice(1, -1));
      return (name) => pattern.test(name);
    } catch {
      return () => false;
    }
  }
  const lower = search.toLowerCase();
  return (name) => name.toLowerCase().includes(lower);
}

/**
 * Without C++'s template arguments and ABI tags, which crowd out what tells functions apart.
 * @param {string} name
 */
function shortened(name) {
  let short = name.replace(/\[abi:\w+\]/g, "");
  for (let before = ""; before !== short; ) {
    before = short;
    short = short.replace(/(?<=\w)(?<!operator)<[^<>]*>/g, "‹›");
  }
  return short.replaceAll("‹›", "<…>");
}

/** A recording, and the choices made about it. */
export class Session {
  /** @type {((changed: Partial<Choices>) => void)[]} */
  #listeners = [];
  /** @type {string[]} */
  #shortNames = [];

  /** @type {boolean[] | null} For each place, whether the search finds it. */
  matches = null;

  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.measures = recording.profiles.filter(({ kind }) => kind !== "lines").flatMap(measuresOf);
    /** @type {Choices} */
    this.choices = {
      range: null,
      thread: null,
      measure: this.measures[0],
      search: "",
      view: "",
      place: 0,
      dark: false,
    };
  }

  /** @param {Partial<Choices>} changed */
  choose(changed) {
    Object.assign(this.choices, changed);
    if (changed.search !== undefined) {
      const matcher = matcherOf(changed.search);
      this.matches = changed.search
        ? this.recording.places.map(([name], place) => place > 0 && matcher(name))
        : null;
    }
    for (const listener of this.#listeners) listener(changed);
  }

  /** @param {(changed: Partial<Choices>) => void} listener */
  onChange(listener) {
    this.#listeners.push(listener);
  }

  get narrowed() {
    return this.choices.range !== null || this.choices.thread !== null;
  }

  /** @returns {Range} */
  get whole() {
    const { start, end } = this.recording;
    return { start, end: Math.max(end, start + 1) };
  }

  /** @param {number} place */
  name(place) {
    return this.recording.places[place][0];
  }

  /** @param {number} place */
  shortName(place) {
    this.#shortNames[place] ??= shortened(this.name(place));
    return this.#shortNames[place];
  }

  /**
   * The object's file name, and the source line where it is known.
   * @param {number} place
   */
  location(place) {
    const [, object, file, line] = this.recording.places[place];
    const [objectName, fileName] = [object, file].map((path) =>
      this.recording.paths[path].replace(/.*\//s, ""),
    );
    return [objectName, line ? `${fileName}:${line}` : fileName].filter(Boolean).join(" · ");
  }
}
