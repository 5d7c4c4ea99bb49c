import { bottomUp, topDown } from "../model/frames.js";
import { baselineOf, matchingWeight, weightsOf } from "../model/weights.js";
import { openSource } from "./code_links.js";
import { hideTooltip, StatusLine, showTooltip } from "./details.js";
import { button, dispatchKey, element, Segments } from "./dom.js";
import { amount, capitalized, change, exact, growth, percent } from "./format.js";
import { Surface } from "./surface.js";
import { Viewport } from "./viewport.js";

/** @import { Frame } from "../model/frames.js" */
/** @import { Choices, Measure, Session } from "../model/session.js" */
/** @import { Weighing } from "../model/weights.js" */
/** @import { Details, Fact } from "./details.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Point } from "./surface.js" */

const ROW_HEIGHT = 20;
const LEAST_WIDTH = 0.75;
const MOST_LINES = 4;
/** The unit in which the address holds a zoom by hand. */
const PARTS = 1e6;
const HINT = "Click to zoom in, Esc to zoom out · arrows and Enter do the same · Ctrl+wheel zooms";

export class FlameGraph {
  /** @type {{measure: Measure, weights: Weighing, inverted: boolean, root: Frame} | null} */
  #shown = null;
  /** @type {Frame | null} */
  #selected = null;
  /** @type {Frame | null} */
  #hovered = null;
  /** @type {Point | null} */
  #pointer = null;
  #surface = new Surface("flame", "Flame graph", () => this.#draw());
  #viewport = new Viewport(this.#surface);
  #status = new StatusLine(HINT);
  #summary = element("span", "summary");
  #scope = element("span", "scope");
  /** Goes before figures that are not exact. */
  #mark = "";
  #direction;
  #comparison;
  #session;
  #palette;

  /**
   * @param {Session} session
   * @param {Palette} palette
   */
  constructor(session, palette) {
    this.#session = session;
    this.#palette = palette;
    this.#direction = new Segments(["Top down", "Inverted"], (index) =>
      session.choose({ inverted: index === 1 }),
    );
    this.#comparison = new Segments(["By amount", "By share"], (index) =>
      session.choose({ byShare: index === 1 }),
    );
    const comparison = session.recording.isComparison && this.#comparison.element;
    const tools = element(
      "div",
      "tools",
      this.#direction.element,
      comparison,
      this.#summary,
      this.#scope,
    );
    this.element = element("div", "column", tools, this.#surface.element, this.#status.element);
    this.#surface.listen({
      hover: (at) => this.#hover(at),
      click: (at) => this.#zoomTo(this.#frameAt(at)),
      drag: (from) => this.#viewport.grab(from),
      zoom: (x, factor) => this.#viewport.zoom(x, factor),
      pan: (pixels) => this.#viewport.pan(pixels),
    });
    this.#viewport.onMove = () => {
      const { start, end, bounds } = this.#viewport;
      const across = {
        start: Math.floor((start / bounds.end) * PARTS),
        end: Math.ceil((end / bounds.end) * PARTS),
      };
      session.record({ across });
    };
    this.#surface.element.onkeydown = (event) => dispatchKey(event, this.keys());
  }

  /**
   * @param {Measure} measure
   * @param {Partial<Choices>} changed
   */
  show(measure, changed) {
    const session = this.#session;
    const { profile, column } = measure;
    const { inverted, byShare, zoom, across, frame } = session.choices;
    const weights = weightsOf(profile, session.scopeOf(profile));
    const before = this.#shown;
    this.#mark = session.markOf(profile);
    if (before?.weights !== weights || before.measure !== measure || before.inverted !== inverted) {
      const source = {
        places: session.places,
        profile,
        column,
        weights,
        baseline: baselineOf(profile),
      };
      this.#shown = { measure, weights, inverted, root: (inverted ? bottomUp : topDown)(source) };
      this.#hovered = null;
    }
    const root = /** @type {Frame} */ (this.#shown?.root);
    if (this.#shown !== before || "zoom" in changed || "view" in changed) {
      const { offset, total } = root.follow(zoom);
      const scale = root.total / PARTS;
      this.#viewport.bounds = { start: 0, end: root.total || 1 };
      this.#viewport.show(
        across
          ? { start: across.start * scale, end: across.end * scale }
          : { start: offset, end: offset + total },
      );
      const selected = root.follow(frame);
      this.#showSelection(selected.depth === frame.length ? selected : null);
    }
    this.#direction.press(inverted);
    this.#comparison.press(byShare);
    this.#summary.textContent = this.#summarise(measure, weights[column], root);
    this.#summary.title = exact(root.total, measure.unit);
    this.#scope.textContent = session.scopeNote(profile);
    this.#surface.invalidate();
  }

  /**
   * @param {Measure} measure
   * @param {Float64Array} own
   * @param {Frame} root
   */
  #summarise({ profile, unit }, own, root) {
    const { matches } = this.#session;
    const mark = this.#mark;
    const parts = [`${mark}${amount(root.total, unit)} in all`];
    if (profile.baseline)
      parts.push(
        `${change(root.total - root.baseline, unit)} ${growth(root.baseline, root.total)}`,
        "red grew, blue shrank",
      );
    if (matches) {
      const found = matchingWeight(profile.nodes, own, matches);
      parts.push(`${mark}${amount(found, unit)} found (${percent(found, root.total)})`);
    }
    return parts.join(" · ");
  }

  #draw() {
    if (!this.#shown) return;
    if (!this.#shown.root.total) {
      this.#surface.setContentHeight(0);
      const { range, threads } = this.#session.scopeOf(this.#shown.measure.profile);
      const where = range ? " in this range" : threads ? " in this thread" : "";
      return this.#surface.explain(
        this.#palette.get("muted"),
        `No ${this.#shown.measure.name}${where}.`,
      );
    }
    const viewport = this.#viewport;
    const least = LEAST_WIDTH * viewport.perPixel;
    const waiting = [this.#shown.root];
    let deepest = 0;
    for (let frame = waiting.pop(); frame; frame = waiting.pop()) {
      this.#drawFrame(frame);
      deepest = Math.max(deepest, frame.depth);
      for (const child of frame.children) {
        if (child.total < least) this.#drawRest(child, frame.children);
        if (child.total < least || child.offset >= viewport.end) break;
        if (child.offset + child.total > viewport.start) waiting.push(child);
      }
    }
    this.#surface.setContentHeight((deepest + 2) * ROW_HEIGHT);
    if (this.#hovered) this.#outline(this.#hovered, "muted");
    if (this.#selected) this.#outline(this.#selected, "text");
  }

  /** @param {Frame} frame */
  #boxOf(frame) {
    const x = Math.max(this.#viewport.toX(frame.offset), 0);
    const right = Math.min(this.#viewport.toX(frame.offset + frame.total), this.#surface.width);
    return { x, y: frame.depth * ROW_HEIGHT - this.#surface.top, width: right - x };
  }

  /**
   * A faint band for the frames too narrow to draw, since a gap would look like their caller's own.
   * @param {Frame} first
   * @param {Frame[]} siblings
   */
  #drawRest(first, siblings) {
    const last = siblings[siblings.length - 1];
    const { x, y } = this.#boxOf(first);
    const width = this.#viewport.toX(last.offset + last.total) - x;
    if (width >= 1) this.#surface.box(this.#palette.get("faded"), x, y, width, ROW_HEIGHT - 1);
  }

  /** @param {Frame} frame */
  #colourOf(frame) {
    if (!this.#shown?.measure.profile.baseline || this.#session.matches)
      return this.#palette.searched(frame.place);
    const { root } = this.#shown;
    const scale = this.#session.choices.byShare && root.baseline ? root.total / root.baseline : 1;
    return this.#palette.changed(frame.total, frame.baseline * scale);
  }

  /** @param {Frame} frame */
  #drawFrame(frame) {
    const { x, y, width } = this.#boxOf(frame);
    if (y < -ROW_HEIGHT || y > this.#surface.height) return;
    const [surface, palette] = [this.#surface, this.#palette];
    const colour = this.#colourOf(frame);
    surface.box(colour, x, y, width > 2 ? width - 1 : width * 0.75, ROW_HEIGHT - 1);
    const middle = y + ROW_HEIGHT / 2 - 0.5;
    const name = this.#session.places.shortName(frame.place);
    const used = surface.text(palette.ink(frame.place, "ink"), name, x + 4, middle, width - 8);
    if (width - used < 110) return;
    const weight = this.#mark + amount(frame.total, this.#shown?.measure.unit);
    const ink = palette.ink(frame.place, "soft-ink");
    surface.text(ink, weight, x + used + 12, middle, width - used - 16);
  }

  /**
   * @param {Frame} frame
   * @param {string} colour
   */
  #outline(frame, colour) {
    const { x, y, width } = this.#boxOf(frame);
    if (width > 0)
      this.#surface.outline(this.#palette.get(colour), x, y, width - 1, ROW_HEIGHT - 1);
  }

  /** @param {Point} at */
  #frameAt({ x, y }) {
    const position = this.#viewport.fromX(x);
    const least = LEAST_WIDTH * this.#viewport.perPixel;
    let frame = this.#shown?.root;
    for (let depth = Math.floor((y + this.#surface.top) / ROW_HEIGHT); frame && depth > 0; depth--)
      frame = frame.children.find((child) => position < child.offset + child.total);
    return frame && frame.total >= least ? frame : null;
  }

  /**
   * @param {Frame} frame
   * @returns {Details}
   */
  #describe(frame) {
    const { places } = this.#session;
    const title = places.name(frame.place);
    if (!this.#shown) return { title, facts: [] };
    const { measure, root, inverted } = this.#shown;
    const { unit, profile } = measure;
    const mark = places.isApproximate(frame.place) ? "~" : this.#mark;
    /** @type {(term: string, weight: number, whole?: number) => Fact} */
    const share = (term, weight, whole = root.total) => [
      term,
      `${mark}${amount(weight, unit)} (${percent(weight, whole)})`,
      mark + exact(weight, unit),
    ];
    const facts = [share("Total", frame.total)];
    if (!inverted && frame.parent) facts.push(share("Self", frame.self));
    if (frame.count && measure.column === "value" && profile.countName)
      facts.push([capitalized(profile.countName), mark + amount(frame.count)]);
    if (profile.baseline) {
      const difference = frame.total - frame.baseline;
      const text = `${change(difference, unit)} ${growth(frame.baseline, frame.total)}`;
      facts.push(share("Before", frame.baseline, root.baseline), [
        "Change",
        text,
        exact(difference, unit),
      ]);
    }
    const lines = frame.lines();
    const more = lines
      .slice(0, lines.length > 1 ? MOST_LINES : 0)
      .map(
        ([line, weight]) => `${percent(weight, frame.total).padStart(6)}  ${places.source(line)}`,
      );
    return { title, location: places.location(lines[0]?.[0] ?? frame.place), facts, more };
  }

  /** @param {Point | null} at */
  #hover(at) {
    const frame = at && this.#frameAt(at);
    if (frame !== this.#hovered) this.#surface.invalidate();
    this.#hovered = frame;
    this.#pointer = at;
    if (at && frame) showTooltip(this.#surface, at, this.#describe(frame));
    else hideTooltip();
  }

  /** @param {Frame | null} frame */
  #showSelection(frame) {
    this.#selected = frame?.parent ? frame : null;
    this.#surface.invalidate();
    if (!frame?.parent) return this.#status.show(null);
    const session = this.#session;
    const [place, measure] = [frame.place, this.#shown?.measure];
    const line = frame.lines()[0]?.[0] ?? place;
    this.#status.show(
      this.#describe(frame),
      session.places.hasLine(line) && button("Source", () => openSource(session, line, measure)),
      button("Callers and callees", () => session.choose({ view: "functions", place, measure })),
    );
  }

  /** @param {Frame | null | undefined} frame */
  #zoomTo(frame) {
    if (!frame) return;
    this.#hover(null);
    this.#showSelection(frame);
    const { path, place } = frame;
    this.#session.record({ frame: path, zoom: path, across: null, place }, "step");
    this.#viewport.glideTo({ start: frame.offset, end: frame.offset + frame.total });
  }

  /** @param {Frame | null | undefined} frame */
  #moveTo(frame) {
    if (!frame) return;
    this.#showSelection(frame);
    this.#session.record({ frame: frame.path, place: frame.place });
    this.#surface.reveal(frame.depth * ROW_HEIGHT, (frame.depth + 1) * ROW_HEIGHT);
    if (this.#boxOf(frame).width < 2 * LEAST_WIDTH) this.#zoomTo(frame);
  }

  keys() {
    const root = this.#shown?.root;
    if (!root) return {};
    const selected = this.#selected;
    const current = selected ?? root;
    const siblings = current.parent?.children ?? [];
    const zoomed = this.#viewport.end - this.#viewport.start < root.total;
    const stretch = selected && { start: selected.offset, end: selected.offset + selected.total };
    return {
      ...this.#viewport.keys(stretch, this.#pointer),
      ...((zoomed || selected) && { Escape: () => this.#zoomTo(root) }),
      ArrowUp: () => this.#moveTo(current.parent),
      ArrowDown: () => this.#moveTo(current.children[0]),
      ArrowLeft: () => this.#moveTo(siblings[siblings.indexOf(current) - 1]),
      ArrowRight: () => this.#moveTo(siblings[siblings.indexOf(current) + 1]),
      Enter: () => this.#zoomTo(current),
    };
  }
}
