import { element, fill } from "./dom.js";
import { Surface } from "./surface.js";

/** @import { Palette } from "./palette.js" */

const LINE_HEIGHT = 19;
const MARGIN_LINES = 40;

/**
 * @typedef {object} Content
 * @property {number[]} numbers Those of its lines, in order.
 * @property {(line: number) => HTMLElement} make
 * @property {[line: number, colour: string, strength: number][]} marks For the strip at its side.
 */

/** Lines of a file, of which only those near the ones in sight exist. */
export class Listing {
  /** @type {Content} */
  #content = { numbers: [], make: () => element("div"), marks: [] };
  #first = 0;
  #lines = element("div", "lines");
  #strip = new Surface("strip", "Marked lines", () => this.#drawStrip());
  #palette;

  /**
   * @param {Palette} palette
   * @param {(line: number) => void} onScroll Is given the first line in sight.
   * @param {string} [label]
   */
  constructor(palette, onScroll, label = "Source") {
    this.#palette = palette;
    const look = { className: "listing code", tabIndex: 0, ariaLabel: label };
    this.scroller = element("div", look, this.#lines);
    this.element = element("div", "split", this.scroller, this.#strip.element);
    this.scroller.onscroll = () => {
      if (Math.abs(this.#firstWanted() - this.#first) > MARGIN_LINES / 2) this.refill();
      if (this.scroller.isConnected) onScroll(this.topLine);
    };
    new ResizeObserver(() => requestAnimationFrame(() => this.refill())).observe(this.scroller);
    this.#strip.element.tabIndex = -1;
    this.#strip.listen({
      click: ({ y }) => {
        const { numbers } = this.#content;
        this.centre(numbers[Math.floor((y / this.#strip.height) * numbers.length)] ?? 0);
      },
    });
  }

  get topLine() {
    return this.#content.numbers[Math.round(this.scroller.scrollTop / LINE_HEIGHT)] ?? 0;
  }

  /**
   * The index of the first line that is not before this one.
   * @param {number} line
   */
  #indexOf(line) {
    const { numbers } = this.#content;
    if (numbers[line - 1] === line) return line - 1;
    const index = numbers.findIndex((number) => number >= line);
    return index < 0 ? numbers.length - 1 : index;
  }

  /**
   * The line some way before or after another.
   * @param {number} line
   * @param {number} step
   */
  neighbour(line, step) {
    const { numbers } = this.#content;
    return numbers[Math.min(Math.max(this.#indexOf(line) + step, 0), numbers.length - 1)] ?? 0;
  }

  /** @param {Content} content */
  show(content) {
    this.#content = content;
    this.#lines.style.height = `${content.numbers.length * LINE_HEIGHT}px`;
    this.refill();
    this.#strip.invalidate();
  }

  /** @param {number} line */
  scrollTo(line) {
    this.#scroll(this.#indexOf(line) * LINE_HEIGHT);
  }

  /** @param {number} line */
  centre(line) {
    this.#scroll(this.#indexOf(line) * LINE_HEIGHT - this.scroller.clientHeight * 0.4);
  }

  /**
   * Scrolls as little as shows a nearby line, and puts a far one in the middle.
   * @param {number} line
   */
  reveal(line) {
    const { scrollTop, clientHeight } = this.scroller;
    const top = this.#indexOf(line) * LINE_HEIGHT;
    const wanted = Math.min(Math.max(scrollTop, top + LINE_HEIGHT - clientHeight), top);
    if (Math.abs(wanted - scrollTop) > 2 * LINE_HEIGHT) this.centre(line);
    else this.#scroll(wanted);
  }

  /** @param {number} top */
  #scroll(top) {
    this.scroller.scrollTop = top;
    this.refill();
  }

  #firstWanted() {
    return Math.max(Math.floor(this.scroller.scrollTop / LINE_HEIGHT) - MARGIN_LINES, 0);
  }

  refill() {
    const { numbers, make } = this.#content;
    this.#first = this.#firstWanted();
    const count = Math.ceil(innerHeight / LINE_HEIGHT) + 2 * MARGIN_LINES;
    this.#lines.style.paddingTop = `${Math.min(this.#first, numbers.length) * LINE_HEIGHT}px`;
    fill(this.#lines, numbers.slice(this.#first, this.#first + count).map(make));
  }

  #drawStrip() {
    const strip = this.#strip;
    const { numbers, marks } = this.#content;
    const step = Math.min(strip.height / numbers.length, LINE_HEIGHT);
    const indexes =
      numbers.at(-1) === numbers.length
        ? null
        : new Map(numbers.map((line, index) => [line, index]));
    for (const [line, colour, strength] of marks) {
      strip.pen.globalAlpha = strength;
      const y = (indexes?.get(line) ?? line - 1) * step;
      strip.box(this.#palette.get(colour), 2, y, strip.width - 4, Math.max(step - 1, 2));
    }
  }
}
