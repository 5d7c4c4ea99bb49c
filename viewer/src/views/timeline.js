import { Lane } from "../model/shape.js";
import { AXIS_HEIGHT, drawAxis, drawGrid, drawRange } from "../ui/axis.js";
import { hideTooltip, StatusLine, showTooltip } from "../ui/details.js";
import { button, dispatchKey, element } from "../ui/dom.js";
import { amount, duration, moment, threadName } from "../ui/format.js";
import { Surface } from "../ui/surface.js";
import { Viewport } from "../ui/viewport.js";
import { TimelinePainter } from "./timeline_painter.js";

/** @import { Choices, Range } from "../model/session.js" */
/** @import { Row } from "../model/spans.js" */
/** @import { Details } from "../ui/details.js" */
/** @import { Drag, Point } from "../ui/surface.js" */
/** @import { Context, View } from "./view.js" */

/** @typedef {{row: Row, span: number}} Cursor */

const HINT =
  "Ctrl+wheel or W S zooms · drag or A D moves · Shift+drag or a double click chooses a range";
const POINTER_REACH = 3;
const LEAST_NS = 10;

class Timeline {
  id = "timeline";
  title = "Timeline";
  /** @type {Cursor | null} */
  #selected = null;
  /** @type {Point | null} */
  #pointer = null;
  /** @type {Range | null} The range being dragged out. */
  #draft = null;
  /** @type {Range | null} The range that the viewport last followed. */
  #followed = null;
  #surface = new Surface("timeline", "Timeline", () => this.#draw());
  #viewport = new Viewport(this.#surface);
  #status = new StatusLine(HINT);
  #summary = element("span", "summary");
  #next = button("Next match", () => this.#nextMatch(), "n");
  #context;
  #painter;

  /** @param {Context} context */
  constructor(context) {
    this.#context = context;
    this.#painter = new TimelinePainter(context, this.#surface, this.#viewport);
    const viewport = this.#viewport;
    viewport.bounds = context.session.whole;
    viewport.least = LEAST_NS;
    viewport.show(context.session.whole);
    const fit = button("Show all", () => viewport.glideTo(context.session.whole), "0");
    const tools = element("div", "tools", fit, this.#next, this.#summary);
    this.element = element("div", "column", tools, this.#surface.element, this.#status.element);
    this.#surface.listen({
      hover: (at) => this.#hover(at),
      click: (at) => this.#click(at),
      doubleClick: () => this.#chooseSelected(),
      drag: (from, { shiftKey }) =>
        shiftKey || from.y < AXIS_HEIGHT ? this.#dragRange(from) : viewport.grab(from),
      zoom: (x, factor) => viewport.zoom(x, factor),
      pan: (pixels) => viewport.pan(pixels),
    });
    this.#surface.element.onkeydown = (event) => this.#key(event);
  }

  /** @param {Partial<Choices>} changed */
  update(changed) {
    const { choices, whole, matches } = this.#context.session;
    if (choices.range !== this.#followed) {
      this.#followed = choices.range;
      this.#viewport.show(choices.range ?? whole);
    }
    this.#next.hidden = !matches;
    if (["view", "range", "thread"].some((choice) => choice in changed)) this.#painter.layOut();
    this.#surface.invalidate();
    if (changed.view && changed.range) this.#selectCall(changed.range);
  }

  /**
   * Selects the call that another view has sent us to.
   * @param {Range} range
   */
  #selectCall({ start, end }) {
    const { spans } = this.#context;
    for (const row of this.#painter.rows) {
      const span = spans.nearest(row, (start + end) / 2);
      if (spans.start[span] === start && spans.end(span) === end) return this.#moveTo(row, span);
    }
  }

  #draw() {
    const { session, palette, spans } = this.#context;
    const [surface, viewport] = [this.#surface, this.#viewport];
    drawGrid(surface, viewport, palette);
    this.#painter.draw();
    const band = this.#painter.bands.find(({ row }) => row && row === this.#selected?.row);
    if (band && this.#selected) {
      const { x, width } = this.#painter.extent(this.#selected.span);
      const y = band.top - surface.top;
      if (width >= 0) surface.outline(palette.get("text"), x - 1, y, width + 1, band.height - 1);
    }
    drawAxis(surface, viewport, palette);
    drawRange(surface, viewport, palette, this.#draft ?? session.choices.range);
    const shown = `${duration(viewport.end - viewport.start)} shown`;
    this.#summary.textContent = spans.resolution
      ? `${shown} · neighbours shorter than ${duration(spans.resolution)} are merged`
      : shown;
  }

  /** @param {Point} at */
  #bandAt(at) {
    const y = at.y + this.#surface.top;
    if (at.y < AXIS_HEIGHT) return undefined;
    return this.#painter.bands.find(({ top, height }) => y >= top && y < top + height);
  }

  /**
   * @param {Point} at
   * @returns {Cursor | null}
   */
  #spanAt(at) {
    const { spans } = this.#context;
    const row = this.#bandAt(at)?.row;
    if (!row) return null;
    const time = this.#viewport.fromX(at.x);
    const span = spans.nearest(row, time);
    const near = spans.distance(span, time) <= POINTER_REACH * this.#viewport.perPixel;
    return near ? { row, span } : null;
  }

  /**
   * @param {Cursor} cursor
   * @returns {Details}
   */
  #describe({ row, span }) {
    const { session, spans } = this.#context;
    const [place, count, length] = [spans.place[span], spans.count[span], spans.length[span]];
    /** @type {[string, string][]} */
    const facts = [];
    if (count > 1) facts.push(["Merged with", `${amount(count - 1)} more`]);
    if (length) facts.push([row.lane === Lane.samples ? "About" : "Duration", duration(length)]);
    facts.push(["At", moment(spans.start[span], Math.min(length || 1, 1000))]);
    facts.push(["Thread", threadName(session.recording.threads[row.thread])]);
    const values = spans.label(span);
    return { title: session.name(place), location: session.location(place), facts, values };
  }

  /** @param {Point | null} at */
  #hover(at) {
    const cursor = at && this.#spanAt(at);
    this.#pointer = at;
    if (at && cursor) showTooltip(this.#surface, at, this.#describe(cursor));
    else hideTooltip();
  }

  /** @param {Point} at */
  #click(at) {
    const band = this.#bandAt(at);
    if (band && !band.row) this.#painter.toggle(band.thread);
    this.#select(this.#spanAt(at));
  }

  /** @param {Cursor | null} cursor */
  #select(cursor) {
    this.#selected = cursor;
    this.#surface.invalidate();
    const choose = button("Choose as range", () => this.#chooseSelected(), "Enter");
    if (cursor) this.#status.show(this.#describe(cursor), choose);
    else this.#status.show(null);
  }

  #chooseSelected() {
    const { session, spans } = this.#context;
    const span = this.#selected?.span;
    if (span === undefined || !spans.length[span]) return;
    session.choose({ range: { start: spans.start[span], end: spans.end(span) } });
  }

  /**
   * @param {Point} from
   * @returns {Drag}
   */
  #dragRange(from) {
    return (at, done) => {
      const range = this.#viewport.between(from, at);
      this.#draft = done ? null : range;
      if (done && range.end > range.start) this.#context.session.choose({ range });
      this.#surface.invalidate();
    };
  }

  /**
   * Selects a span and brings it into sight.
   * @param {Row} row
   * @param {number} span
   */
  #moveTo(row, span) {
    if (span < row.first || span >= row.end) return;
    const { spans } = this.#context;
    const viewport = this.#viewport;
    this.#select({ row, span });
    if (!this.#painter.bands.some((band) => band.row === row)) this.#painter.toggle(row.thread);
    const band = this.#painter.bands.find((each) => each.row === row);
    if (band) this.#surface.reveal(band.top - AXIS_HEIGHT, band.top + band.height);
    if (spans.end(span) < viewport.start || spans.start[span] > viewport.end)
      viewport.pan(viewport.toX(spans.start[span]) - this.#surface.width / 2);
  }

  /** @param {number} step */
  #moveRow(step) {
    const { spans } = this.#context;
    const rows = this.#painter.rows;
    const from = this.#selected;
    const row = from ? rows[rows.indexOf(from.row) + step] : rows[0];
    if (!row) return;
    const time = Math.max(from ? spans.start[from.span] : 0, this.#viewport.start);
    this.#moveTo(row, Math.min(spans.seek(row, time + 1), row.end - 1));
  }

  /** @param {number} step */
  #moveAlong(step) {
    if (this.#selected) this.#moveTo(this.#selected.row, this.#selected.span + step);
    else this.#moveRow(0);
  }

  /** Goes to the match that starts next, and round to the first. */
  #nextMatch() {
    const { session, spans } = this.#context;
    /** @type {(a: number, b: number) => boolean} */
    const before = (a, b) => (spans.start[a] - spans.start[b] || a - b) < 0;
    /** @type {(Cursor | undefined)[]} */
    let [first, next] = [];
    for (const row of this.#painter.rows) {
      for (let span = row.first; span < row.end; span++) {
        if (!session.matches?.[spans.place[span]]) continue;
        if (!first || before(span, first.span)) first = { row, span };
        if (!this.#selected || !before(this.#selected.span, span)) continue;
        if (!next || before(span, next.span)) next = { row, span };
      }
    }
    const found = next ?? first;
    if (found) this.#moveTo(found.row, found.span);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    dispatchKey(event, {
      ...this.#viewport.keys(() => this.#pointer?.x),
      ...(this.#selected && { Escape: () => this.#select(null) }),
      ArrowUp: () => this.#moveRow(-1),
      ArrowDown: () => this.#moveRow(1),
      ArrowLeft: () => this.#moveAlong(-1),
      ArrowRight: () => this.#moveAlong(1),
      Enter: () => this.#chooseSelected(),
      n: () => this.#nextMatch(),
      0: () => this.#viewport.glideTo(this.#context.session.whole),
    });
  }
}

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function timelineView(context) {
  return context.spans.rows.length ? new Timeline(context) : null;
}
