import { MIXED_PLACE } from "../model/places.js";
import { Lane } from "../model/shape.js";
import { SpanSearch } from "../model/span_search.js";
import { AXIS_HEIGHT, drawAxis, drawGrid, drawRange } from "../ui/axis.js";
import { openSource, stackList } from "../ui/code_links.js";
import { hideTooltip, StatusLine, showTooltip } from "../ui/details.js";
import { button, dispatchKey, element, Segments } from "../ui/dom.js";
import { amount, duration } from "../ui/format.js";
import { Surface } from "../ui/surface.js";
import { Viewport } from "../ui/viewport.js";
import { describeSpan } from "./span_details.js";
import { TimelinePainter } from "./timeline_painter.js";

/** @import { Choices, Range } from "../model/session.js" */
/** @import { Row } from "../model/spans.js" */
/** @import { Drag, Point } from "../ui/surface.js" */
/** @import { Context, View } from "./view.js" */

/** @typedef {{row: Row, span: number}} Cursor */

const HINT =
  "Ctrl+wheel or W S zooms · drag or A D moves · Shift+drag or a double click chooses a range";
const SEARCH_HINT = "search for one name, or one value as it is shown: id=1337";
const POINTER_REACH = 3;
const LEAST_NS = 10;
/** A match that is narrower than this, in pixels, is zoomed to. */
const LEAST_MATCH_WIDTH = 4;

class Timeline {
  id = "timeline";
  title = "Timeline";
  /** @type {Cursor | null} */
  #selected = null;
  /** @type {Point | null} */
  #pointer = null;
  /** @type {Range | null} The range being dragged out. */
  #draft = null;
  #surface = new Surface("timeline", "Timeline", () => this.#draw());
  #margin = new Surface("lanes", "Lanes", () => this.#painter.drawLabels(this.#margin));
  #viewport = new Viewport(this.#surface);
  #status = new StatusLine(HINT);
  #summary = element("span", "summary");
  #found = element("span", "found");
  #stepper = element(
    "span",
    "stepper",
    this.#found,
    button("‹", () => this.#stepMatch(-1), "The match before: P"),
    button("›", () => this.#stepMatch(1), "The next match: N"),
  );
  #clock;
  #context;
  /** @type {TimelinePainter} */
  #painter;

  /** @param {Context} context */
  constructor(context) {
    const { session } = context;
    this.#context = context;
    this.#painter = new TimelinePainter(context, this.#surface, this.#viewport);
    const viewport = this.#viewport;
    viewport.bounds = session.whole;
    viewport.least = LEAST_NS;
    viewport.onMove = () => session.record({ shown: { start: viewport.start, end: viewport.end } });
    this.#clock = new Segments(["From the start", "As in trace"], (index) =>
      session.choose({ traceTimes: index === 1 }, "detail"),
    );
    const fit = button("Show all", () => this.#glideTo(session.whole), "0");
    const tools = element(
      "div",
      "tools",
      fit,
      this.#clock.element,
      this.#summary,
      element("span", "spacer"),
      this.#stepper,
    );
    const rows = element("div", "split", this.#margin.element, this.#surface.element);
    this.element = element("div", "column", tools, rows, this.#status.element);
    this.#margin.element.tabIndex = -1;
    this.#surface.listen({
      hover: (at) => this.#hover(at),
      click: (at) => this.#click(at),
      doubleClick: () => this.#chooseSelected(),
      drag: (from, { shiftKey }) =>
        shiftKey || from.y < AXIS_HEIGHT ? this.#dragRange(from) : viewport.grab(from),
      zoom: (x, factor) => viewport.zoom(x, factor),
      pan: (pixels) => viewport.pan(pixels),
    });
    this.#surface.element.onkeydown = (event) => dispatchKey(event, this.keys());
  }

  /** @param {Partial<Choices>} changed */
  update(changed) {
    const { session, spans } = this.#context;
    const { shown, range, search, span, traceTimes } = session.choices;
    /** @param {(keyof Choices)[]} choices */
    const anyOf = (...choices) => choices.some((choice) => choice in changed);
    if (anyOf("view", "range", "shown")) this.#viewport.show(shown ?? range ?? session.whole);
    if (anyOf("view", "range", "thread")) this.#painter.layOut();
    if (anyOf("view", "range", "thread", "search"))
      this.#painter.search = search ? new SpanSearch(session, spans) : null;
    if (anyOf("view", "span", "range")) {
      const row = span === null ? undefined : spans.rowOf(span);
      const isShown = row && span !== null && this.#painter.rows.includes(row);
      this.#showSelection(isShown ? { row, span } : null);
      if (isShown) this.#revealRow(row);
    }
    this.#clock.press(traceTimes);
    this.#countMatches();
    this.#surface.invalidate();
  }

  #countMatches() {
    const { search } = this.#painter;
    this.#stepper.hidden = !search;
    if (!search) return;
    const { all, single, merged, unsearched } = search;
    const at = single === all.length ? all.indexOf(this.#selected?.span ?? -1) + 1 : 0;
    const mark = this.#context.session.choices.range ? "~" : "";
    const parts = [
      `${at ? `${amount(at)} of ` : ""}${amount(single)} found`,
      !all.length && /[<>= ]/.test(this.#context.session.choices.search) && SEARCH_HINT,
      merged > 0 && `${mark}${amount(merged)} more were merged`,
      unsearched > 0 && `${amount(unsearched)} merged calls and events cannot be searched`,
    ];
    this.#found.textContent = parts.filter(Boolean).join(" · ");
    this.#found.classList.toggle("scope", merged + unsearched > 0);
    this.#found.title =
      merged + unsearched ? "Choose a range; its command makes a page with every call." : "";
  }

  #draw() {
    const { session, palette, spans } = this.#context;
    const [surface, viewport] = [this.#surface, this.#viewport];
    drawGrid(surface, viewport, this.#context);
    this.#painter.draw();
    this.#margin.redraw();
    const band = this.#painter.bands.find(({ row }) => row && row === this.#selected?.row);
    if (band && this.#selected) {
      const { x, width } = this.#painter.extent(this.#selected.span);
      const y = band.top - surface.top;
      if (width >= 0) surface.outline(palette.get("text"), x - 1, y, width + 1, band.height - 1);
    }
    if (!this.#painter.bands.length)
      surface.explain(palette.get("muted"), "Nothing here has a place on the timeline.");
    drawAxis(surface, viewport, this.#context);
    drawRange(surface, viewport, palette, this.#draft ?? session.choices.range);
    const shown = `${duration(viewport.end - viewport.start)} shown`;
    this.#summary.textContent = spans.resolution
      ? `${shown} · neighbours shorter than ${duration(spans.resolution)} are merged`
      : shown;
  }

  /** @param {Range} shown */
  #glideTo(shown) {
    this.#context.session.record({ shown });
    this.#viewport.glideTo(shown);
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

  /** @param {Point | null} at */
  #hover(at) {
    const cursor = at && this.#spanAt(at);
    this.#pointer = at;
    if (at && cursor)
      showTooltip(this.#surface, at, describeSpan(this.#context, cursor.row, cursor.span));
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
    const { session, spans } = this.#context;
    const place = cursor && cursor.row.lane >= Lane.spans ? spans.place[cursor.span] : MIXED_PLACE;
    session.record({ span: cursor?.span ?? null, ...(place !== MIXED_PLACE && { place }) });
    this.#showSelection(cursor);
    this.#countMatches();
  }

  /** @param {Cursor | null} cursor */
  #showSelection(cursor) {
    const { session, spans } = this.#context;
    this.#selected = cursor;
    this.#surface.invalidate();
    if (!cursor) return this.#status.show(null);
    const { row, span } = cursor;
    const place = spans.place[span];
    this.#status.show(
      describeSpan(this.#context, row, span),
      session.places.hasLine(place) && button("Source", () => openSource(session, place)),
      spans.length[span] > 0 && button("Choose as range", () => this.#chooseSelected(), "Enter"),
      spans.stack[span] > 0 && stackList(session, spans.stack[span]),
    );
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

  /** @param {Row} row */
  #revealRow(row) {
    if (!this.#painter.bands.some((band) => band.row === row)) this.#painter.toggle(row.thread);
    const band = this.#painter.bands.find((each) => each.row === row);
    if (band) this.#surface.reveal(band.top - AXIS_HEIGHT, band.top + 3 * band.height);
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
    this.#revealRow(row);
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

  /**
   * Goes to the match that starts next, or the one before, and round at the end.
   * @param {number} step
   */
  #stepMatch(step) {
    const { spans } = this.#context;
    const all = this.#painter.search?.all ?? [];
    const from = this.#selected?.span ?? -1;
    /** @param {number} span */
    const order = (span) => (from < 0 ? 1 : spans.start[span] - spans.start[from] || span - from);
    const next = Math.max(
      all.findIndex((span) => (step > 0 ? order(span) > 0 : order(span) >= 0)),
      0,
    );
    const span = all.at(step > 0 ? next : next - 1);
    const row = span === undefined ? undefined : spans.rowOf(span);
    if (span === undefined || !row) return;
    this.#moveTo(row, span);
    const length = spans.length[span];
    if (length && length < LEAST_MATCH_WIDTH * this.#viewport.perPixel)
      this.#glideTo({ start: spans.start[span] - 2 * length, end: spans.end(span) + 2 * length });
  }

  submitSearch() {
    this.#stepMatch(1);
  }

  keys() {
    const { session, spans } = this.#context;
    const span = this.#selected?.span;
    const stretch = span === undefined ? null : { start: spans.start[span], end: spans.end(span) };
    return {
      ...this.#viewport.keys(stretch, this.#pointer),
      ...(this.#selected && { Escape: () => this.#select(null) }),
      ArrowUp: () => this.#moveRow(-1),
      ArrowDown: () => this.#moveRow(1),
      ArrowLeft: () => this.#moveAlong(-1),
      ArrowRight: () => this.#moveAlong(1),
      Enter: () => this.#chooseSelected(),
      n: () => this.#stepMatch(1),
      p: () => this.#stepMatch(-1),
      0: () => this.#glideTo(session.whole),
    };
  }
}

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function timelineView(context) {
  return context.spans.rows.length ? new Timeline(context) : null;
}
