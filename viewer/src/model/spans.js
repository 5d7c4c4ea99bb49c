import { inflate } from "./load.js";

/** @import { Timeline } from "./shape.js" */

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

  /**
   * @param {Timeline} timeline
   * @param {Uint8Array} labelBytes
   */
  constructor({ rows, spans, resolution }, labelBytes) {
    this.start = spans.start;
    this.length = spans.length;
    this.place = spans.place;
    this.count = spans.count;
    this.resolution = resolution;
    let first = 0;
    rows.size.forEach((size, i) => {
      const [thread, lane, depth] = [rows.thread[i], rows.lane[i], rows.depth[i]];
      this.rows.push({ thread, lane, depth, first, end: first + size });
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
    return from === to ? "" : new TextDecoder().decode(this.#labelBytes.subarray(from, to));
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
