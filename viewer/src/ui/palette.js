/** @import { Session } from "../model/session.js" */

/** Hue, in OKLCH degrees, at the middle of each family. */
const PROGRAM_HUE = 64;
const KERNEL_HUE = 345;
const LIBRARY_HUES = [235, 165, 290, 200, 130];

/** @param {string} text */
function hash(text) {
  let value = 2166136261;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 16777619);
  return (value ^ (value >>> 15)) >>> 0;
}

/**
 * An OKLCH colour in hex, which a canvas parses many times faster.
 * @param {number} lightness
 * @param {number} chroma
 * @param {number} degrees
 */
function oklch(lightness, chroma, degrees) {
  const angle = (degrees * Math.PI) / 180;
  const [a, b] = [chroma * Math.cos(angle), chroma * Math.sin(angle)];
  const long = (lightness + 0.3963 * a + 0.2158 * b) ** 3;
  const medium = (lightness - 0.1056 * a - 0.0639 * b) ** 3;
  const short = (lightness - 0.0895 * a - 1.2915 * b) ** 3;
  const channels = [
    4.0767 * long - 3.3077 * medium + 0.231 * short,
    -1.2684 * long + 2.6098 * medium - 0.3413 * short,
    -0.0042 * long - 0.7034 * medium + 1.7076 * short,
  ].map((linear) => Math.round(255 * Math.min(Math.max(linear, 0), 1) ** (1 / 2.2)));
  return `#${channels.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
}

/** The colours that canvases use, which follow the style sheet's theme. */
export class Palette {
  /** @type {string[]} */
  #byPlace = [];
  /** @type {Map<string, string>} */
  #named = new Map();
  /** @type {Map<number, number>} */
  #libraryHues = new Map();
  #session;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    for (const [place, object] of session.places.object.entries()) {
      if (session.places.kind(place) === "library" && !this.#libraryHues.has(object))
        this.#libraryHues.set(object, LIBRARY_HUES[this.#libraryHues.size % LIBRARY_HUES.length]);
    }
    session.onChange((changed) => {
      if (!("dark" in changed)) return;
      this.#byPlace = [];
      this.#named.clear();
    });
  }

  /**
   * A custom property of the style sheet.
   * @param {string} name
   */
  get(name) {
    let value = this.#named.get(name);
    if (value === undefined) {
      value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
      this.#named.set(name, value);
    }
    return value;
  }

  /**
   * The object picks the family and the name picks the shade, so a function has one colour
   * everywhere.
   * @param {number} place
   */
  own(place) {
    this.#byPlace[place] ??= this.#mix(place);
    return this.#byPlace[place];
  }

  /**
   * The same, but faded when a search passes it over.
   * @param {number} place
   */
  searched(place) {
    const { matches } = this.#session;
    if (!matches) return this.own(place);
    return this.get(matches[place] ? "match" : "faded");
  }

  /**
   * For text on a box of that colour.
   * @param {number} place
   * @param {"ink" | "soft-ink"} strength
   */
  ink(place, strength) {
    return this.get(this.#session.matches?.[place] === false ? "muted" : strength);
  }

  /**
   * Red for what grew and blue for what shrank.
   * @param {number} now
   * @param {number} before
   */
  changed(now, before) {
    const change = (now - before) / Math.max(now, before, 1e-9);
    const strength = Math.min(Math.abs(change) * 1.5, 1);
    const lightness = (this.#session.choices.dark ? 0.8 : 0.92) - 0.14 * strength;
    return oklch(lightness, 0.14 * strength, change > 0 ? 25 : 250);
  }

  /** @param {number} place */
  #mix(place) {
    const { places } = this.#session;
    const [name, object, kind] = [places.name(place), places.object[place], places.kind(place)];
    if (!place || name.startsWith("[")) return this.get("neutral");
    const bits = hash(name);
    const [turn, shade] = [(bits & 255) / 255 - 0.5, ((bits >> 8) & 255) / 255 - 0.5];
    const hue = {
      program: PROGRAM_HUE + 80 * turn,
      library: (this.#libraryHues.get(object) ?? 0) + 30 * turn,
      kernel: KERNEL_HUE + 24 * turn,
      other: 360 * turn,
    }[kind];
    const chroma = kind === "program" ? 0.105 : 0.075;
    // A yellow as dark as a red would look olive.
    const lift = kind === "program" ? 0.07 * turn : 0;
    const lightness = (this.#session.choices.dark ? 0.76 : 0.86) + 0.07 * shade + lift;
    return oklch(lightness, chroma, hue);
  }
}
