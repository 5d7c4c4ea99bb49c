import { Lane } from "../model/shape.js";
import { AXIS_HEIGHT } from "../ui/axis.js";
import { threadName } from "../ui/format.js";

/** @import { Row } from "../model/spans.js" */
/** @import { Surface } from "../ui/surface.js" */
/** @import { Viewport } from "../ui/viewport.js" */
/** @import { Context } from "./view.js" */

/**
 * A horizontal strip of the timeline: a thread's heading, or one of its rows.
 * @typedef {{top: number, height: number, thread: number, row: Row | null}} Band
 */

const HEADING_HEIGHT = 24;
const ROW_HEIGHT = 18;
const OFF_CPU_HEIGHT = 8;
const THREAD_GAP = 6;
const MARK_WIDTH = 2;
/** With several threads, each shows some rows until it is opened: more while they are busy. */
const [LEAST_PREVIEW, MOST_PREVIEW] = [4, 12];
/** A row is busy if it has spans in this many hundredths of the range. */
const BUSY_STEPS = 5;
const MANY_THREADS = 16;

/** Lays the rows out and draws them. */
export class TimelinePainter {
  /** @type {Band[]} */
  bands = [];
  /** @type {Row[]} Those of the threads that are shown, in sight or not. */
  rows = [];
  /** @type {Map<number, number>} How many rows each thread keeps out of sight. */
  #hidden = new Map();
  /** @type {Map<number, boolean>} The threads that the user opened or closed. */
  #opened = new Map();
  #context;
  #surface;
  #viewport;

  /**
   * @param {Context} context
   * @param {Surface} surface
   * @param {Viewport} viewport
   */
  constructor(context, surface, viewport) {
    this.#context = context;
    this.#surface = surface;
    this.#viewport = viewport;
  }

  layOut() {
    const rows = this.#chooseRows();
    this.rows = rows;
    const alone = rows[0]?.thread === rows.at(-1)?.thread;
    let top = AXIS_HEIGHT - THREAD_GAP;
    this.bands = [];
    this.#hidden.clear();
    for (const row of rows) {
      const { thread } = row;
      if (thread !== this.bands.at(-1)?.thread) {
        this.bands.push({ top: top + THREAD_GAP, height: HEADING_HEIGHT, thread, row: null });
        top += THREAD_GAP + HEADING_HEIGHT;
      }
      if (!(this.#opened.get(thread) ?? (alone || this.#isInPreview(row)))) {
        this.#hidden.set(thread, (this.#hidden.get(thread) ?? 0) + 1);
        continue;
      }
      const height = row.lane === Lane.offCpu ? OFF_CPU_HEIGHT : ROW_HEIGHT;
      this.bands.push({ top, height, thread, row });
      top += height;
    }
    this.#surface.invalidate();
  }

  /** Among many threads, a range also hides those that did nothing in it. */
  #chooseRows() {
    const { spans, session } = this.#context;
    const { range, thread } = session.choices;
    if (thread !== null) return spans.rows.filter((row) => row.thread === thread);
    if (!range || session.recording.threads.length < MANY_THREADS) return spans.rows;
    const active = new Set();
    for (const row of spans.rows) {
      const span = spans.seek(row, range.start);
      if (span < row.end && spans.start[span] <= range.end) active.add(row.thread);
    }
    return spans.rows.filter((row) => active.has(row.thread));
  }

  /** @param {Row} row */
  #isInPreview(row) {
    if (row.depth < LEAST_PREVIEW || row.depth >= MOST_PREVIEW) return row.depth < LEAST_PREVIEW;
    const { spans, session } = this.#context;
    const { start, end } = session.choices.range ?? session.whole;
    const step = (end - start) / 100;
    let busy = 0;
    for (let time = start; busy < BUSY_STEPS; busy++) {
      const span = spans.seek(row, time);
      if (span === row.end || time >= end || spans.start[span] >= end) break;
      time = Math.max(time, spans.start[span]) + step;
    }
    return busy === BUSY_STEPS;
  }

  /**
   * Opens a thread fully, or closes it if it is.
   * @param {number} thread
   */
  toggle(thread) {
    this.#opened.set(thread, this.#hidden.has(thread));
    this.layOut();
  }

  draw() {
    const surface = this.#surface;
    const last = this.bands.at(-1);
    surface.setContentHeight(last ? last.top + last.height + ROW_HEIGHT : 0);
    for (const band of this.bands) {
      const y = band.top - surface.top;
      if (y + band.height < 0 || y > surface.height) continue;
      if (band.row) this.#drawRow(band.row, y, band.height - 1);
      else this.#drawHeading(band.thread, y);
    }
  }

  /** @param {number} span */
  extent(span) {
    const { spans } = this.#context;
    const x = Math.floor(Math.max(this.#viewport.toX(spans.start[span]), -1));
    const right = Math.floor(
      Math.min(this.#viewport.toX(spans.end(span)), this.#surface.width + 1),
    );
    return { x, width: right - x };
  }

  /**
   * @param {number} thread
   * @param {number} y
   */
  #drawHeading(thread, y) {
    const { session, palette } = this.#context;
    const surface = this.#surface;
    const hidden = this.#hidden.get(thread);
    const name = `${hidden ? "▸" : "▾"} ${threadName(session.recording.threads[thread])}`;
    const middle = y + HEADING_HEIGHT / 2 - 1;
    surface.box(palette.get("panel"), 0, y, surface.width, HEADING_HEIGHT - 2);
    surface.box(palette.get("line"), 0, y, surface.width, 1);
    const used = surface.text(palette.get("text"), name, 8, middle);
    if (hidden)
      surface.text(
        palette.get("muted"),
        `${hidden} more row${hidden > 1 ? "s" : ""}`,
        used + 20,
        middle,
      );
  }

  /**
   * Draws at most one span for each pixel, so the cost does not grow with the recording.
   * @param {Row} row
   * @param {number} y
   * @param {number} height
   */
  #drawRow(row, y, height) {
    const { spans } = this.#context;
    const viewport = this.#viewport;
    let span = spans.seek(row, viewport.start);
    while (span < row.end && spans.start[span] <= viewport.end) {
      const { x, width } = this.extent(span);
      this.#drawSpan(row, span, x, y, width, height);
      if (width >= 1) span++;
      else span = spans.seek(row, viewport.start + (x + 1) * viewport.perPixel, span + 1);
    }
  }

  /**
   * @param {Row} row
   * @param {number} span
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  #drawSpan({ lane }, span, x, y, width, height) {
    const { session, palette, spans } = this.#context;
    const surface = this.#surface;
    const place = spans.place[span];
    const merged = spans.count[span] > 1;
    const colour = lane === Lane.offCpu ? palette.get("off-cpu") : palette.searched(place);
    const least = lane === Lane.marks ? MARK_WIDTH : 1;
    // Merged spans are lower, so that they are not taken for one long call.
    const inset = merged && width > 3 && lane !== Lane.offCpu ? 3 : 0;
    surface.box(
      colour,
      x,
      y + inset,
      width > 3 ? width - 1 : Math.max(width, least),
      height - 2 * inset,
    );
    if (width < 28 || lane === Lane.offCpu) return;
    const middle = y + height / 2;
    const name = merged ? `${spans.count[span]} merged` : session.shortName(place);
    const [ink, softInk] = [palette.ink(place, "ink"), palette.ink(place, "soft-ink")];
    const used = surface.text(merged ? softInk : ink, name, x + 4, middle, width - 8);
    if (width - used < 60) return;
    const values = spans.label(span).replaceAll("\n", " ");
    surface.text(softInk, values, x + used + 12, middle, width - used - 16);
  }
}
