import { element } from "./dom.js";

const FONT =
  "11.5px ui-monospace, 'JetBrains Mono', Menlo, Consolas, 'DejaVu Sans Mono', monospace";
const DRAG_THRESHOLD = 4;

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {(at: Point, done: boolean) => void} Drag
 *
 * @typedef {object} Gestures Points are relative to the canvas.
 * @property {(at: Point | null) => void} [hover]
 * @property {(at: Point) => void} [click]
 * @property {(at: Point) => void} [doubleClick]
 * @property {(from: Point, event: PointerEvent) => Drag} [drag]
 * @property {(x: number, factor: number) => void} [zoom]
 * @property {(pixels: number) => void} [pan]
 */

/**
 * A canvas that fills its element at the screen's resolution. It stays in place while the element
 * scrolls over a taller content, so that the browser's own scrolling can be used.
 */
export class Surface {
  width = 0;
  height = 0;
  /** How far it was scrolled when last drawn. */
  top = 0;
  #characterWidth = 7;
  #pending = false;
  #canvas = element("canvas");
  #content = element("div", {}, this.#canvas);
  #draw;

  /**
   * @param {string} name The element's class.
   * @param {string} label
   * @param {() => void} draw
   */
  constructor(name, label, draw) {
    this.#draw = draw;
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
    this.element = element(
      "div",
      { className: `surface ${name}`, tabIndex: 0, role: "application", ariaLabel: label },
      this.#content,
    );
    this.element.onscroll = () => this.invalidate();
    new ResizeObserver(() => this.invalidate()).observe(this.element);
  }

  /** @param {number} height */
  setContentHeight(height) {
    this.#content.style.height = `${Math.max(height, this.height)}px`;
  }

  /**
   * Scrolls as little as shows a band of the content.
   * @param {number} top
   * @param {number} bottom
   */
  reveal(top, bottom) {
    if (bottom > this.#content.offsetHeight) this.setContentHeight(bottom);
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.min(Math.max(scrollTop, bottom - clientHeight), top);
  }

  invalidate() {
    if (this.#pending) return;
    this.#pending = true;
    requestAnimationFrame(() => {
      this.#pending = false;
      this.redraw();
    });
  }

  /** Draws at once, to keep in step with another surface. */
  redraw() {
    if (this.#prepare()) this.#draw();
  }

  #prepare() {
    this.width = this.element.clientWidth;
    this.height = this.element.clientHeight;
    this.top = this.element.scrollTop;
    if (!this.width || !this.height) return false;
    const [width, height] = [this.width, this.height].map((n) => Math.round(n * devicePixelRatio));
    if (width !== this.#canvas.width || height !== this.#canvas.height)
      Object.assign(this.#canvas, { width, height });
    this.#canvas.style.width = `${this.width}px`;
    this.#canvas.style.height = `${this.height}px`;
    this.pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.pen.clearRect(0, 0, this.width + 1, this.height + 1);
    this.pen.globalAlpha = 1;
    this.pen.font = FONT;
    this.pen.textBaseline = "middle";
    this.#characterWidth = this.pen.measureText("m").width;
    return true;
  }

  /**
   * @param {string} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  box(colour, x, y, width, height) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(x, y, width, height);
  }

  /**
   * @param {string} colour
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  outline(colour, x, y, width, height) {
    this.pen.strokeStyle = colour;
    this.pen.lineWidth = 1.5;
    this.pen.strokeRect(x + 0.75, y + 0.75, Math.max(width - 1.5, 1), height - 1.5);
  }

  /**
   * Writes as much of a text as fits, and returns the width that it took.
   * @param {string} colour
   * @param {string} text
   * @param {number} x
   * @param {number} middle
   * @param {number} [width]
   */
  text(colour, text, x, middle, width = this.width - x) {
    const room = Math.floor(width / this.#characterWidth);
    if (room < Math.min(3, text.length)) return 0;
    const shown = text.length > room ? `${text.slice(0, room - 1)}…` : text;
    this.pen.fillStyle = colour;
    this.pen.fillText(shown, x, middle + 0.5, width);
    return shown.length * this.#characterWidth;
  }

  /**
   * Says in the middle of the canvas why there is nothing on it.
   * @param {string} colour
   * @param {string} text
   */
  explain(colour, text) {
    const x = Math.max((this.width - text.length * this.#characterWidth) / 2, 0);
    this.text(colour, text, x, this.height / 2);
  }

  /** @param {Gestures} gestures */
  listen(gestures) {
    const canvas = this.#canvas;
    /** @type {(event: MouseEvent) => Point} */
    const pointOf = (event) => ({ x: event.offsetX, y: event.offsetY });
    /** @type {Point | null} */
    let pressed = null;
    /** @type {Drag | undefined} */
    let dragging;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      pressed = pointOf(event);
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const at = pointOf(event);
      if (pressed && Math.hypot(at.x - pressed.x, at.y - pressed.y) > DRAG_THRESHOLD)
        dragging ??= gestures.drag?.(pressed, event);
      dragging?.(at, false);
      gestures.hover?.(dragging ? null : at);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      if (dragging) dragging(pointOf(event), true);
      else if (pressed && event.type === "pointerup") gestures.click?.(pressed);
      pressed = null;
      dragging = undefined;
    };
    canvas.onpointerleave = () => gestures.hover?.(null);
    canvas.ondblclick = (event) => gestures.doubleClick?.(pointOf(event));
    canvas.onwheel = (event) => this.#wheel(event, gestures);
  }

  /**
   * @param {WheelEvent} event
   * @param {Gestures} gestures
   */
  #wheel(event, { zoom, pan, hover }) {
    hover?.(null);
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    if (zoom && (event.ctrlKey || event.metaKey))
      zoom(event.offsetX, Math.exp(Math.max(Math.min(event.deltaY, 50), -50) / 100));
    else if (pan && (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))) pan(sideways);
    else return;
    event.preventDefault();
  }
}
