import { MIXED_PLACE } from "../model/places.js";
import { Cut, Lane } from "../model/shape.js";
import { AXIS_HEIGHT } from "../ui/axis.js";
import { amount, duration, threadName } from "../ui/format.js";

/** @import { SpanSearch } from "../model/span_search.js" */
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
const THREAD_GAP = 6;
const MARK_WIDTH = 2;
/** With several threads, each shows some rows until it is opened: more while they are busy. */
const [LEAST_PREVIEW, MOST_PREVIEW] = [4, 12];
/** A row is busy if it has spans in this many hundredths of the range. */
const BUSY_STEPS = 5;
const MANY_THREADS = 16;
/** How faint a pixel is drawn when what it stands for takes next to none of its time. */
const LEAST_STRENGTH = 0.3;

/** By lane. */
const LANE_LABELS = ["off CPU", "syscalls", "events", "spans", "calls", "samples"];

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
  /** @type {SpanSearch | null} */
  search = null;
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
      this.bands.push({ top, height: ROW_HEIGHT, thread, row });
      top += ROW_HEIGHT;
    }
    this.#surface.invalidate();
  }

  /** Among many threads, a range also hides those that did nothing in it. */
  #chooseRows() {
    const { spans, session } = this.#context;
    const { range, threads } = session.scopeOf();
    if (threads) return spans.rows.filter((row) => threads[row.thread]);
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

  /**
   * Names each lane, in a margin that scrolls with the rows.
   * @param {Surface} margin
   */
  drawLabels(margin) {
    const { palette } = this.#context;
    const { top, height } = this.#surface;
    for (const [index, { row, top: bandTop }] of this.bands.entries()) {
      const y = bandTop - top;
      if (y + HEADING_HEIGHT < 0 || y > height) continue;
      if (!row) {
        margin.box(palette.get("panel"), 0, y, margin.width, HEADING_HEIGHT - 2);
        margin.box(palette.get("line"), 0, y, margin.width, 1);
        continue;
      }
      const isFirstInSight = y >= AXIS_HEIGHT && y < AXIS_HEIGHT + ROW_HEIGHT;
      if (this.bands[index - 1].row?.lane !== row.lane || isFirstInSight)
        margin.text(palette.get("muted"), LANE_LABELS[row.lane], 8, y + ROW_HEIGHT / 2 - 1);
    }
    margin.box(palette.get("background"), 0, 0, margin.width, AXIS_HEIGHT);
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
    for (let span = spans.seek(row, viewport.start); span < row.end; ) {
      if (spans.start[span] > viewport.end) break;
      const { x, width } = this.extent(span);
      if (width >= 1) {
        this.#drawSpan(row, span++, x, y, width, height);
        continue;
      }
      // A pixel is as strong as the share of its time that is taken: short waits are no long one.
      const next = spans.seek(row, viewport.start + (x + 1) * viewport.perPixel, span + 1);
      const share = spans.length[span] ? spans.busyIn(span, next) / viewport.perPixel : 1;
      this.#surface.pen.globalAlpha = LEAST_STRENGTH + (1 - LEAST_STRENGTH) * Math.min(share, 1);
      this.#surface.box(
        this.#colourOf(row, span),
        x,
        y,
        row.lane === Lane.marks ? MARK_WIDTH : 1,
        height,
      );
      this.#surface.pen.globalAlpha = 1;
      span = next;
    }
    this.#drawNarrowMatches(row, y, height);
  }

  /**
   * A match must show even where it shares its pixel with thousands of other calls.
   * @param {Row} row
   * @param {number} y
   * @param {number} height
   */
  #drawNarrowMatches(row, y, height) {
    const { spans, palette } = this.#context;
    let drawnTo = this.#viewport.start;
    for (const span of this.search?.byRow.get(row) ?? []) {
      if (spans.start[span] < drawnTo) continue;
      if (spans.start[span] > this.#viewport.end) break;
      const { x, width } = this.extent(span);
      if (width < MARK_WIDTH) this.#surface.box(palette.get("match"), x, y, MARK_WIDTH, height);
      drawnTo = spans.start[span] + this.#viewport.perPixel;
    }
  }

  /**
   * @param {Row} row
   * @param {number} span
   */
  #colourOf({ lane }, span) {
    const { palette, spans } = this.#context;
    if (this.search) return palette.get(this.search.isFound[span] ? "match" : "faded");
    return lane === Lane.offCpu ? palette.get("off-cpu") : palette.own(spans.place[span]);
  }

  /**
   * What is written on a span: its name, and then whatever else there is room for.
   * @param {Row} row
   * @param {number} span
   */
  #captionOf({ lane }, span) {
    const { session, spans } = this.#context;
    const { places } = session;
    const [place, count] = [spans.place[span], spans.count[span]];
    const values = spans.label(span).replaceAll("\n", " ");
    if (count > 1) {
      const what =
        place === MIXED_PLACE || lane === Lane.offCpu ? "merged" : `× ${places.shortName(place)}`;
      return [
        `${amount(count)} ${what}`,
        spans.busy(span) ? `${duration(spans.busy(span))} in all` : "",
      ];
    }
    if (lane !== Lane.offCpu) return [places.shortName(place), values];
    const stack = places.ofStack(spans.stack[span]);
    const ofProgram = stack.filter((each) => places.kind(each) === "program");
    // The standard libraries of C++, Rust and Go are compiled into the program.
    const own = ofProgram.find((each) => places.isOwn(each)) ?? ofProgram[0];
    const state = spans.cutBy(span) & Cut.unfinished ? "still waiting" : "waiting";
    return [
      values ? "preempted" : state,
      own ? `in ${places.shortName(own)} ${places.source(own)}` : "",
    ];
  }

  /**
   * Saw teeth, where a span goes on beyond the page.
   * @param {number} x
   * @param {number} y
   * @param {number} height
   * @param {number} depth Negative at a right end.
   */
  #tear(x, y, height, depth) {
    const { pen } = this.#surface;
    pen.beginPath();
    for (let tooth = 0; tooth <= 6; tooth++)
      pen.lineTo(x + (tooth % 2) * depth, y + (tooth * height) / 6);
    pen.fillStyle = this.#context.palette.get("background");
    pen.fill();
  }

  /**
   * @param {Row} row
   * @param {number} span
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  #drawSpan(row, span, x, y, width, height) {
    const { palette, spans } = this.#context;
    const surface = this.#surface;
    const colour = this.#colourOf(row, span);
    const drawn = width > 3 ? width - 1 : Math.max(width, row.lane === Lane.marks ? MARK_WIDTH : 1);
    const isMerged = spans.count[span] > 1;
    // A merged span is filled only as high as the share of it that its members take.
    const filled = isMerged
      ? Math.max((height * spans.busy(span)) / spans.length[span], 1.5)
      : height;
    if (isMerged) {
      surface.pen.globalAlpha = LEAST_STRENGTH;
      surface.box(colour, x, y, drawn, height);
      surface.pen.globalAlpha = 1;
    }
    surface.box(colour, x, y + height - filled, drawn, filled);
    if (width < 28) return;
    if (spans.cutBy(span) & Cut.beganEarlier) this.#tear(x, y, height, 4);
    if (spans.cutBy(span) & Cut.unfinished) this.#tear(x + drawn, y, height, -4);
    const isFaint = (this.search && !this.search.isFound[span]) || filled < height / 2;
    const [ink, softInk] = (isFaint ? ["muted", "muted"] : ["ink", "soft-ink"]).map((name) =>
      palette.get(name),
    );
    const [name, rest] = this.#captionOf(row, span);
    const used = surface.text(ink, name, x + 6, y + height / 2, width - 10);
    if (width - used >= 60)
      surface.text(softInk, rest, x + used + 14, y + height / 2, width - used - 20);
  }
}
