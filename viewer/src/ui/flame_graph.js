import { bottomUp, topDown } from "../model/frames.js";
import { matchingWeight, weightsOf } from "../model/weights.js";
import { hideTooltip, StatusLine, showTooltip } from "./details.js";
import { button, dispatchKey, element, segments } from "./dom.js";
import { amount, capitalized, change, percent } from "./format.js";
import { Surface } from "./surface.js";
import { Viewport } from "./viewport.js";

/** @import { Frame } from "../model/frames.js" */
/** @import { Measure, Session } from "../model/session.js" */
/** @import { Details } from "./details.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Point } from "./surface.js" */

const ROW_HEIGHT = 20;
const LEAST_WIDTH = 0.75;
const HINT = "Click to zoom in, Esc to zoom out · arrows and Enter do the same · Ctrl+wheel zooms";

export class FlameGraph {
  #inverted = false;
  /** Whether a comparison is of shares of the whole, which discounts a run's length. */
  #byShare = false;
  /** @type {{measure: Measure, own: Float64Array, inverted: boolean, root: Frame} | null} */
  #shown = null;
  /** @type {Frame | null} */
  #selected = null;
  /** @type {Frame | null} */
  #hovered = null;
  /** @type {Point | null} */
  #pointer = null;
  /** @type {number[]} The path to the frame that fills the width. */
  #zoomPath = [];
  #surface = new Surface("flame", "Flame graph", () => this.#draw());
  #viewport = new Viewport(this.#surface);
  #status = new StatusLine(HINT);
  #summary = element("span", "summary");
  #session;
  #palette;

  /**
   * @param {Session} session
   * @param {Palette} palette
   * @param {HTMLElement[]} controls
   */
  constructor(session, palette, ...controls) {
    this.#session = session;
    this.#palette = palette;
    const direction = segments(["Top down", "Inverted"], (index) => {
      this.#inverted = index === 1;
      this.#zoomPath = [];
      this.#selected = null;
      if (this.#shown) this.show(this.#shown.measure);
    });
    const comparison =
      session.recording.profiles.some(({ baseline }) => baseline) &&
      segments(["By amount", "By share"], (index) => {
        this.#byShare = index === 1;
        this.#surface.invalidate();
      });
    const tools = element("div", "tools", ...controls, direction, comparison, this.#summary);
    this.element = element("div", "column", tools, this.#surface.element, this.#status.element);
    this.#surface.listen({
      hover: (at) => this.#hover(at),
      click: (at) => this.#zoomTo(this.#frameAt(at)),
      drag: (from) => this.#viewport.grab(from),
      zoom: (x, factor) => this.#viewport.zoom(x, factor),
      pan: (pixels) => this.#viewport.pan(pixels),
    });
    this.#surface.element.onkeydown = (event) => this.#key(event);
  }

  /** @param {Measure} measure */
  show(measure) {
    const { profile, column } = measure;
    const weights = weightsOf(profile, this.#session.choices);
    const own = weights[column];
    if (this.#shown?.own !== own || this.#shown.inverted !== this.#inverted) {
      const source = { profile, own, counts: weights.count, baseline: profile.baseline?.[column] };
      const root = (this.#inverted ? bottomUp : topDown)(source);
      this.#shown = { measure, own, inverted: this.#inverted, root };
      const zoomed = root.follow(this.#zoomPath);
      this.#viewport.bounds = { start: 0, end: root.total || 1 };
      this.#viewport.show({ start: zoomed.offset, end: zoomed.offset + zoomed.total });
      this.#select(this.#selected && root.follow(this.#selected.path));
    }
    this.#summary.textContent = this.#summarise(measure, own, this.#shown.root);
    this.#surface.invalidate();
  }

  /**
   * @param {Measure} measure
   * @param {Float64Array} own
   * @param {Frame} root
   */
  #summarise({ profile, unit }, own, root) {
    const { matches, narrowed } = this.#session;
    const parts = [`${amount(root.total, unit)} in all`];
    if (profile.baseline)
      parts.push(`${change(root.total - root.baseline, unit)}; red grew, blue shrank`);
    if (narrowed && !profile.cells) parts.push("for the whole recording");
    if (matches) {
      const found = matchingWeight(profile, own, matches);
      parts.push(`${amount(found, unit)} found (${percent(found, root.total)})`);
    }
    return parts.join(" · ");
  }

  #draw() {
    if (!this.#shown) return;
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
    const scale = this.#byShare && root.baseline ? root.total / root.baseline : 1;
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
    const name = this.#session.shortName(frame.place);
    const used = surface.text(palette.ink(frame.place, "ink"), name, x + 4, middle, width - 8);
    if (width - used < 110) return;
    const weight = amount(frame.total, this.#shown?.measure.unit);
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
    /** @type {[string, string][]} */
    const facts = [];
    const title = this.#session.name(frame.place);
    if (!this.#shown) return { title, facts };
    const { measure, root, inverted } = this.#shown;
    /** @param {number} weight */
    const share = (weight) => `${amount(weight, measure.unit)} (${percent(weight, root.total)})`;
    facts.push(["Total", share(frame.total)]);
    if (!inverted && frame.parent) facts.push(["Self", share(frame.self)]);
    if (frame.count && measure.column === "value" && measure.profile.countName)
      facts.push([capitalized(measure.profile.countName), amount(frame.count)]);
    if (measure.profile.baseline) {
      facts.push([
        "Before",
        `${amount(frame.baseline, measure.unit)} (${percent(frame.baseline, root.baseline)})`,
      ]);
      facts.push(["Change", change(frame.total - frame.baseline, measure.unit)]);
    }
    return { title, location: this.#session.location(frame.place), facts };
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
  #select(frame) {
    this.#selected = frame?.parent ? frame : null;
    this.#surface.invalidate();
    if (!frame?.parent) return this.#status.show(null);
    const [place, measure] = [frame.place, this.#shown?.measure];
    const open = () => this.#session.choose({ view: "functions", place, measure });
    this.#status.show(this.#describe(frame), button("Callers and callees", open));
  }

  /** @param {Frame | null | undefined} frame */
  #zoomTo(frame) {
    if (!frame) return;
    this.#hover(null);
    this.#select(frame);
    this.#zoomPath = frame.path;
    this.#viewport.glideTo({ start: frame.offset, end: frame.offset + frame.total });
  }

  /** @param {Frame | null | undefined} frame */
  #moveTo(frame) {
    if (!frame) return;
    this.#select(frame);
    this.#surface.reveal(frame.depth * ROW_HEIGHT, (frame.depth + 1) * ROW_HEIGHT);
    if (this.#boxOf(frame).width < 2 * LEAST_WIDTH) this.#zoomTo(frame);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const root = this.#shown?.root;
    if (!root) return;
    const current = this.#selected ?? root;
    const siblings = current.parent?.children ?? [];
    const zoomed = this.#viewport.end - this.#viewport.start < root.total;
    dispatchKey(event, {
      ...this.#viewport.keys(() => this.#pointer?.x),
      ...((zoomed || this.#selected) && { Escape: () => this.#zoomTo(root) }),
      ArrowUp: () => this.#moveTo(current.parent),
      ArrowDown: () => this.#moveTo(current.children[0]),
      ArrowLeft: () => this.#moveTo(siblings[siblings.indexOf(current) - 1]),
      ArrowRight: () => this.#moveTo(siblings[siblings.indexOf(current) + 1]),
      Enter: () => this.#zoomTo(current),
    });
  }
}
