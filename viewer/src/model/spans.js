import { inflate } from "./load.js";
import { Cut } from "./shape.js";

/** @import { Range } from "./session.js" */
/** @import { Timeline } from "./shape.js" */

const utf8 = new TextDecoder();

/**
 * @typedef {object} Row
 * @property {number} thread
 * @property {number} lane
 * @property {number} depth
 * @property {number} first The index of its first span.
 * @property {number} end Past its last.
 */

/** The timeline's spans, ready to be looked up. */
export class Spans {
  /** @type {Row[]} */
  rows = [];
  #labelBytes;
  #labelStarts;
  /** @type {string | undefined} */
  #labelText;
  #idle;
  #cut;
  /** @type {Float64Array | undefined} */
  #busyBefore;

  /**
   * @param {Timeline} timeline
   * @param {Uint8Array} labelBytes
   */
  constructor({ rows, spans, resolution, tooDeep }, labelBytes) {
    this.start = spans.gap;
    this.length = spans.length;
    this.place = spans.place;
    this.count = spans.count;
    this.stack = spans.stack;
    this.#idle = spans.idle;
    this.#cut = spans.cut;
    this.resolution = resolution;
    this.tooDeep = tooDeep;
    this.holdsEveryCall = !resolution && !tooDeep;
    let first = 0;
    rows.size.forEach((size, i) => {
      const [thread, lane, depth] = [rows.thread[i], rows.lane[i], rows.depth[i]];
      if (size) this.rows.push({ thread, lane, depth, first, end: first + size });
      for (let span = first + 1; span < first + size; span++)
        this.start[span] += this.end(span - 1);
      first += size;
    });
    this.#labelBytes = labelBytes;
    this.#labelStarts = new Uint32Array(first + 1);
    for (let i = 0; i < first; i++)
      this.#labelStarts[i + 1] = this.#labelStarts[i] + spans.label[i];
  }

  /** @param {Timeline} timeline */
  static async load(timeline) {
    return new Spans(timeline, await inflate(timeline.labels));
  }

  /** @param {number} span */
  end(span) {
    return this.start[span] + this.length[span];
  }

  /**
   * The values recorded with a span, one a line.
   * @param {number} span
   */
  label(span) {
    const [from, to] = [this.#labelStarts[span], this.#labelStarts[span + 1]];
    if (from === to) return "";
    // A search reads a million of these, which is far quicker from one text, if that is ASCII.
    this.#labelText ??= utf8.decode(this.#labelBytes);
    return this.#labelText.length === this.#labelBytes.length
      ? this.#labelText.slice(from, to)
      : utf8.decode(this.#labelBytes.subarray(from, to));
  }

  /**
   * The time that a span stands for: less than its length if it is merged.
   * @param {number} span
   */
  busy(span) {
    return this.length[span] - this.#idle[span];
  }

  /**
   * The same for the spans from `first` up to `end`.
   * @param {number} first
   * @param {number} end
   */
  busyIn(first, end) {
    if (!this.#busyBefore) {
      this.#busyBefore = new Float64Array(this.start.length + 1);
      for (let span = 0; span < this.start.length; span++)
        this.#busyBefore[span + 1] = this.#busyBefore[span] + this.busy(span);
    }
    return this.#busyBefore[end] - this.#busyBefore[first];
  }

  /**
   * The ends of a span that lie outside the page, or outside a range, as bits of Cut.
   * @param {number} span
   * @param {Range | null} range
   */
  cutBy(span, range = null) {
    const early = range && this.start[span] < range.start ? Cut.beganEarlier : 0;
    return this.#cut[span] | early | (range && this.end(span) > range.end ? Cut.unfinished : 0);
  }

  /** @param {number} span */
  rowOf(span) {
    return this.rows.find((row) => span < row.end);
  }

  /**
   * The first span of a row that ends at or after a time; `row.end` if there is none.
   * @param {Row} row
   * @param {number} time
   * @param {number} from
   * @returns {number}
   */
  seek(row, time, from = row.first) {
    let [low, high] = [from, row.end];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.end(middle) < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /**
   * @param {number} span
   * @param {number} time
   */
  distance(span, time) {
    return Math.max(this.start[span] - time, time - this.end(span), 0);
  }

  /**
   * @param {Row} row
   * @param {number} time
   */
  nearest(row, time) {
    const after = Math.min(this.seek(row, time), row.end - 1);
    const before = Math.max(after - 1, row.first);
    return this.distance(before, time) < this.distance(after, time) ? before : after;
  }
}
