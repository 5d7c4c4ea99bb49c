/*
 * The address holds the view, as in sonde.html#timeline&range=1000,2500&thread=4321. Threads,
 * measures, functions and files go by name, so that they outlast a new page of the same program.
 */
import { NO_CHOICES } from "./session.js";

/** @import { Change, Choices, Range, Session } from "./session.js" */

/** Browsers refuse to change the address many times a second. */
const LEAST_PAUSE_MS = 100;
/** Without these, the figures are others than those that the link's sender saw. */
const SCOPING_KEYS = ["range", "thread", "measure"];

/**
 * @template Value
 * @typedef {{write: (value: Value) => string, read: (text: string) => Value | undefined}} Codec
 *   Reading gives undefined for a text that means nothing in this page.
 */

/** @param {string} text */
function numbers(text) {
  return /^\d+(,\d+)*$/.test(text) ? text.split(",").map(Number) : [];
}

/**
 * @param {number} end
 * @returns {Codec<number>}
 */
function numberBelow(end) {
  return { write: String, read: (text) => numbers(text).find((number) => number < end) };
}

/**
 * @param {Range} bounds
 * @returns {Codec<Range>}
 */
function rangeWithin(bounds) {
  return {
    write: ({ start, end }) => [start, end].map(Math.round).join(),
    read(text) {
      const [first, last] = numbers(text);
      const [start, end] = [Math.max(first, bounds.start), Math.min(last, bounds.end)];
      return start < end ? { start, end } : undefined;
    },
  };
}

/**
 * An index, by its name; a later namesake has ~2, ~3 and so on after that.
 * @param {string[]} names
 * @returns {Codec<number>}
 */
function named(names) {
  /** @param {string} name */
  const indexesOf = (name) => {
    const found = [];
    for (let at = names.indexOf(name); at >= 0; at = names.indexOf(name, at + 1)) found.push(at);
    return found;
  };
  return {
    write(index) {
      const rank = indexesOf(names[index]).indexOf(index) + 1;
      return rank > 1 || /~\d+$/.test(names[index]) ? `${names[index]}~${rank}` : names[index];
    },
    read(text) {
      const [, name, rank] = /^(.*)~(\d+)$/s.exec(text) ?? ["", text, "1"];
      return indexesOf(name)[Number(rank) - 1];
    },
  };
}

/** A lone surrogate, which stands for a byte that is not UTF-8, cannot be put in an address. */
const wellFormed = (/** @type {string} */ text) => text.replace(/\p{Surrogate}/gu, "\ufffd");

/**
 * @param {Session} session
 * @returns {[keyof Choices, string, Codec<any>][]} Each choice, with its key in the address.
 */
function codecsOf({ recording, allMeasures, whole }) {
  const text = { write: String, read: String };
  const flag = { write: () => "1", read: () => true };
  const line = numberBelow(2 ** 32);
  /** @type {Codec<number[]>} */
  const path = { write: String, read: numbers };
  const threads = recording.threads.map(({ tid, fiber }) => `${tid}${fiber ? `.${fiber}` : ""}`);
  const measure = {
    write: (/** @type {{key: string}} */ { key }) => key,
    read: (/** @type {string} */ key) => allMeasures.find((each) => each.key === key),
  };
  return [
    ["range", "range", rangeWithin(whole)],
    ["thread", "thread", named(threads)],
    ["measure", "measure", measure],
    ["search", "search", text],
    ["place", "function", named(recording.names.map(wellFormed))],
    ["inverted", "inverted", flag],
    ["byShare", "shares", flag],
    ["frame", "frame", path],
    ["zoom", "zoom", path],
    ["across", "across", rangeWithin({ start: 0, end: 1e6 })],
    ["span", "span", numberBelow(recording.timeline.spans.place.length)],
    ["shown", "shown", rangeWithin(whole)],
    ["traceTimes", "clock", flag],
    ["sort", "sort", text],
    ["file", "file", named(recording.paths.map(wellFormed))],
    ["line", "line", line],
    ["top", "top", line],
  ];
}

export class Address {
  #timer = 0;
  #writtenAt = -LEAST_PAUSE_MS;
  /** What the entry in the history is to become, once the pause is over. */
  #pending = "";
  /** @type {string[]} */
  #unknown = [];
  #session;
  #codecs;
  #views;

  /**
   * @param {Session} session
   * @param {string[]} views The first is the usual one.
   */
  constructor(session, views) {
    this.#session = session;
    this.#codecs = codecsOf(session);
    this.#views = views;
    session.onAddress = (change) => this.#follow(change);
    addEventListener("popstate", () => this.restore());
  }

  /** The fragment for the choices as they are now. */
  get fragment() {
    const { choices } = this.#session;
    const pairs = this.#codecs
      .filter(([choice]) => String(choices[choice]) !== String(NO_CHOICES[choice]))
      .map(([choice, key, codec]) => {
        const value = encodeURIComponent(wellFormed(codec.write(choices[choice])));
        return `${key}=${value.replace(/%2C|%2F|%3A/g, decodeURIComponent)}`;
      });
    return `#${[choices.view, ...pairs].join("&")}`;
  }

  /** The keys of what the address asked for and the page does not have, once. */
  takeUnknown() {
    return this.#unknown.splice(0);
  }

  /** Makes the page show what the address says. */
  restore() {
    clearTimeout(this.#timer);
    this.#pending = "";
    const [view, ...pairs] = location.hash.slice(1).split("&");
    const given = new URLSearchParams(pairs.join("&"));
    const choices = this.#codecs.map(([choice, key, codec]) => {
      const text = given.get(key);
      const value = text ? codec.read(text) : null;
      if (value === undefined && SCOPING_KEYS.includes(key)) this.#unknown.push(key);
      return [choice, value ?? NO_CHOICES[choice]];
    });
    const known = this.#views.includes(view) ? view : this.#views[0];
    this.#session.restore({ ...Object.fromEntries(choices), view: known });
  }

  /** @param {Change} change */
  #follow(change) {
    const fragment = this.fragment;
    clearTimeout(this.#timer);
    if (change === "step" && fragment !== (this.#pending || location.hash)) {
      this.#flush();
      history.pushState(null, "", fragment);
      return;
    }
    this.#pending = fragment;
    const wait = this.#writtenAt + LEAST_PAUSE_MS - performance.now();
    if (wait > 0) this.#timer = setTimeout(() => this.#flush(), wait);
    else this.#flush();
  }

  #flush() {
    if (this.#pending && this.#pending !== location.hash) {
      history.replaceState(null, "", this.#pending);
      this.#writtenAt = performance.now();
    }
    this.#pending = "";
  }
}
