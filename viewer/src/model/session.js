import { Places } from "./places.js";
import { patternOf } from "./search.js";

/** @import { Profile, Recording, Unit } from "./shape.js" */

/**
 * @typedef {{start: number, end: number}} Range
 *
 * @typedef {object} Measure One column of one profile.
 * @property {Profile} profile
 * @property {"count" | "value"} column
 * @property {string} key As `sonde export --measure` takes it.
 * @property {string} name
 * @property {Unit} unit
 *
 * @typedef {object} Scope What a set of figures covers.
 * @property {Range | null} range
 * @property {number | null} thread
 * @property {boolean[] | null} threads Whether each is included.
 *
 * @typedef {object} Choices All that the user has chosen. The address holds them, but for `dark`.
 * @property {string} view
 * @property {Range | null} range
 * @property {number | null} thread
 * @property {Measure | null} measure Null leaves the choice to each view.
 * @property {string} search
 * @property {number} place The function last pointed out; 0 is none.
 * @property {boolean} inverted The flame graph starts from the leaves.
 * @property {boolean} byShare A comparison is of shares, which discounts a run's length.
 * @property {number[]} frame The path to the flame graph's selected frame.
 * @property {number[]} zoom The path to the frame that fills its width.
 * @property {Range | null} across What it shows instead, in millionths of the whole.
 * @property {number | null} span The timeline's selection.
 * @property {Range | null} shown What the timeline shows, if not the range.
 * @property {boolean} traceTimes Times are as `sonde trace` prints them.
 * @property {string} sort The title of a column, after a minus if its order is reversed.
 * @property {number} file The path that Source shows; 0 leaves that to `place`.
 * @property {number} line The selected one.
 * @property {number} top The first line in sight.
 * @property {boolean} dark
 *
 * @typedef {"step" | "detail"} Change Back undoes a step, and passes over a detail.
 */

const FEW_SAMPLES = 50;

/** @type {Choices} */
export const NO_CHOICES = {
  view: "",
  range: null,
  thread: null,
  measure: null,
  search: "",
  place: 0,
  inverted: false,
  byShare: false,
  frame: [],
  zoom: [],
  across: null,
  span: null,
  shown: null,
  traceTimes: false,
  sort: "",
  file: 0,
  line: 0,
  top: 0,
  dark: false,
};

/** @type {[keyof Choices, (keyof Choices)[]][]} A new choice clears those that depended on the old. */
const DEPENDENTS = [
  ["thread", ["place", "frame", "zoom", "across", "span"]],
  ["range", ["shown", "across"]],
  ["measure", ["across"]],
  ["inverted", ["frame", "zoom", "across"]],
  ["place", ["file", "line", "top"]],
  ["line", ["top"]],
];

/**
 * @param {Profile} profile
 * @returns {Measure[]}
 */
function measuresOf(profile) {
  const { valueKey, valueName, countKey, countName, unit } = profile;
  /** @type {Measure[]} */
  const measures = [
    { profile, column: "value", key: valueKey, name: valueName, unit },
    { profile, column: "count", key: countKey, name: countName, unit: "" },
  ];
  return measures.filter((measure) => measure.name);
}

/**
 * Whether the first profile has too few samples to say anything, as that of a program that hangs.
 * @param {Recording} recording
 */
function isMostlyWaiting({ profiles }) {
  const first = profiles.find(({ nodes }) => nodes.parent.length > 1);
  return first?.kind === "samples" && first.own.count.reduce((a, b) => a + b, 0) < FEW_SAMPLES;
}

/** A recording, and the choices made about it. */
export class Session {
  /** @type {((changed: Partial<Choices>) => void)[]} */
  #listeners = [];
  /** @type {(change: Change) => void} Called after each change, however it was made. */
  onAddress = () => {};
  choices = { ...NO_CHOICES };

  /** @type {RegExp | null} That of the search, if it is valid. */
  pattern = null;
  /** @type {boolean[] | null} For each place, whether the search finds it. */
  matches = null;

  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.places = new Places(recording);
    /** That nothing was left unfreed is worth showing; any other empty profile is not. */
    this.allMeasures = recording.profiles
      .filter(
        ({ resource, nodes }) =>
          nodes.parent.length > 1 ||
          recording.heaps.some((heap) => heap.resource === resource && heap.series),
      )
      .flatMap(measuresOf);
    if (isMostlyWaiting(recording))
      this.allMeasures.sort((a, b) => Number(b.key === "off_cpu") - Number(a.key === "off_cpu"));
    this.measures = this.allMeasures.filter(({ profile }) => profile.kind !== "lines");
  }

  /**
   * Changes some choices, and has the page follow.
   * @param {Partial<Choices>} changed
   * @param {Change} change
   */
  choose(changed, change = "step") {
    const all = this.#withDependents(changed);
    Object.assign(this.choices, all);
    // What the views record as they follow belongs to this step, not to the one before.
    this.onAddress(change);
    this.restore(all);
  }

  /**
   * The same for what the page shows already, as after a scroll.
   * @param {Partial<Choices>} changed
   * @param {Change} change
   */
  record(changed, change = "detail") {
    Object.assign(this.choices, this.#withDependents(changed));
    this.onAddress(change);
  }

  /**
   * Takes choices as they are, from the address.
   * @param {Partial<Choices>} changed
   */
  restore(changed) {
    Object.assign(this.choices, changed);
    if (changed.search !== undefined) this.#findMatches(changed.search);
    for (const listener of this.#listeners) listener(changed);
  }

  /** @param {Partial<Choices>} changed */
  #withDependents(changed) {
    const cleared = DEPENDENTS.filter(
      ([key]) => key in changed && changed[key] !== this.choices[key],
    ).flatMap(([, keys]) => keys.map((key) => [key, NO_CHOICES[key]]));
    return { ...Object.fromEntries(cleared), ...changed };
  }

  /** @param {string} search */
  #findMatches(search) {
    const pattern = search ? patternOf(search) : null;
    this.pattern = pattern;
    this.matches = search ? [] : null;
    for (const [place, name] of search ? this.recording.names.entries() : []) {
      const owner = this.places.functionOf(place);
      const found = owner < place ? this.matches?.[owner] : place > 0 && pattern?.test(name);
      this.matches?.push(Boolean(found));
    }
  }

  /** @param {(changed: Partial<Choices>) => void} listener */
  onChange(listener) {
    this.#listeners.push(listener);
  }

  /** @returns {Range} */
  get whole() {
    const { start, end } = this.recording;
    return { start, end: Math.max(end, start + 1) };
  }

  /**
   * The chosen measure if it is among those of a view, else the first of them.
   * @param {Measure[]} measures
   */
  measureAmong(measures) {
    return measures.find((measure) => measure === this.choices.measure) ?? measures[0];
  }

  /**
   * As much of the chosen range and thread as a profile can follow; without one, all of them.
   * Threads share a heap, and a thread includes the fibers that began on it, as in a report.
   * @param {Profile} [profile]
   * @returns {Scope}
   */
  scopeOf(profile) {
    const isTimed = !profile || profile.cells !== null;
    const thread = isTimed && profile?.kind !== "heap" ? this.choices.thread : null;
    const range = isTimed ? this.choices.range : null;
    if (thread === null) return { range, thread, threads: null };
    const { tid, fiber } = this.recording.threads[thread];
    const threads = this.recording.threads.map((each, index) =>
      fiber ? index === thread : each.tid === tid,
    );
    return { range, thread, threads };
  }

  /**
   * What must be said where a profile's figures do not follow the chosen range and thread.
   * @param {Profile} profile
   */
  scopeNote(profile) {
    const { range, thread } = this.scopeOf(profile);
    const ignoresThread = thread !== this.choices.thread;
    const whole = this.recording.isPart ? "page" : "recording";
    if (range !== this.choices.range)
      return `For the whole ${whole}${ignoresThread ? " and all threads" : ""}, not the range`;
    if (!ignoresThread && this.hidesRare(profile))
      return "Light functions are under [rare paths] here: theirs may be far too low, or missing";
    if (!ignoresThread) return "";
    return profile.resource === "heap"
      ? "For all threads, which share the heap"
      : "For all threads";
  }

  /**
   * Whether light functions are merged in the part that is chosen.
   * @param {Profile} profile
   */
  hidesRare(profile) {
    const { range, thread } = this.scopeOf(profile);
    return profile.hasRareCells && (range || thread !== null);
  }

  /**
   * "~" for figures that are estimates, as they are for a sampled heap or a blurred range.
   * @param {Profile} profile
   */
  markOf(profile) {
    const { range } = this.scopeOf(profile);
    const isSampled =
      profile.resource === "heap" && this.recording.notes.some(({ kind }) => kind === "estimated");
    const isBlurred = (range && profile.resolution > 0) || this.hidesRare(profile);
    return isSampled || isBlurred ? "~" : "";
  }
}
