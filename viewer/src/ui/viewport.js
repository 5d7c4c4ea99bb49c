/** @import { Range } from "../model/session.js" */
/** @import { Drag, Point, Surface } from "./surface.js" */

const GLIDE_MS = 160;
const KEY_ZOOM = 1.5;

/** The stretch of a horizontal axis that a surface shows. */
export class Viewport {
  start = 0;
  end = 1;
  /** @type {Range} The whole axis. */
  bounds = { start: 0, end: 1 };
  /** The shortest stretch that can be shown. */
  least = 1;
  /** Called after the user has zoomed or moved it by hand. */
  onMove = () => {};
  #glide = 0;
  #surface;

  /** @param {Surface} surface */
  constructor(surface) {
    this.#surface = surface;
  }

  get perPixel() {
    return (this.end - this.start) / (this.#surface.width || 1);
  }

  /** @param {number} position */
  toX(position) {
    return (position - this.start) / this.perPixel;
  }

  /** @param {number} x */
  fromX(x) {
    return Math.min(Math.max(this.start + x * this.perPixel, this.bounds.start), this.bounds.end);
  }

  /**
   * The whole numbers between two points of the surface, in either order.
   * @param {Point} from
   * @param {Point} to
   * @returns {Range}
   */
  between(from, to) {
    const ends = [from, to].map(({ x }) => Math.round(this.fromX(x)));
    return { start: Math.min(...ends), end: Math.max(...ends) };
  }

  /** @param {Range} range */
  show({ start, end }) {
    cancelAnimationFrame(this.#glide);
    const length = Math.min(Math.max(end - start, this.least), this.bounds.end - this.bounds.start);
    const centred = (start + end - length) / 2;
    this.start = Math.min(Math.max(centred, this.bounds.start), this.bounds.end - length);
    this.end = this.start + length;
    this.#surface.invalidate();
  }

  /** @param {Range} range */
  glideTo(range) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return this.show(range);
    const { start, end } = this;
    const began = performance.now();
    const step = () => {
      const left = (1 - Math.min((performance.now() - began) / GLIDE_MS, 1)) ** 3;
      this.show({
        start: range.start + (start - range.start) * left,
        end: range.end + (end - range.end) * left,
      });
      if (left) this.#glide = requestAnimationFrame(step);
    };
    step();
  }

  /**
   * @param {number} x Stays where it is.
   * @param {number} factor Above 1 shows more.
   */
  zoom(x, factor) {
    const fixed = this.fromX(x);
    const scale = Math.max(factor, this.least / (this.end - this.start));
    this.show({
      start: fixed - (fixed - this.start) * scale,
      end: fixed + (this.end - fixed) * scale,
    });
    this.onMove();
  }

  /** @param {number} pixels */
  pan(pixels) {
    const distance = pixels * this.perPixel;
    this.show({ start: this.start + distance, end: this.end + distance });
    this.onMove();
  }

  /**
   * Moves the content with the pointer.
   * @param {Point} from
   * @returns {Drag}
   */
  grab(from) {
    let last = from;
    return (at) => {
      this.pan(last.x - at.x);
      this.#surface.element.scrollTop += last.y - at.y;
      last = at;
    };
  }

  /**
   * Zooms about the middle of what is visible of a stretch, after bringing that into sight.
   * @param {Range} stretch
   * @param {number} factor
   */
  #zoomAbout({ start, end }, factor) {
    if (end < this.start || start > this.end)
      this.pan(this.toX((start + end) / 2) - this.#surface.width / 2);
    this.zoom(this.toX((Math.max(start, this.start) + Math.min(end, this.end)) / 2), factor);
  }

  /**
   * Zooming keeps the selection in place; without one the pointer, or else the middle.
   * @param {Range | null} selection
   * @param {Point | null} pointer
   */
  keys(selection, pointer) {
    /** @param {number} factor */
    const zoomBy = (factor) => () =>
      selection
        ? this.#zoomAbout(selection, factor)
        : this.zoom(pointer?.x ?? this.#surface.width / 2, factor);
    return {
      w: zoomBy(1 / KEY_ZOOM),
      "+": zoomBy(1 / KEY_ZOOM),
      s: zoomBy(KEY_ZOOM),
      "-": zoomBy(KEY_ZOOM),
      a: () => this.pan(-this.#surface.width / 8),
      d: () => this.pan(this.#surface.width / 8),
    };
  }
}
