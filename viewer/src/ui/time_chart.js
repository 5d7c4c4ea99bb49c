import { AXIS_HEIGHT, drawAxis, drawGrid, drawRange } from "./axis.js";
import { dispatchKey } from "./dom.js";
import { Surface } from "./surface.js";
import { Viewport } from "./viewport.js";

/** @import { Range, Session } from "../model/session.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Drag, Point } from "./surface.js" */

const EDGE_REACH = 5;

/** A chart over the whole recording, on which the range is chosen. */
export class TimeChart {
  /** @type {Range | null} The range being dragged out. */
  #draft = null;
  #session;
  #palette;

  /**
   * @param {Session} session
   * @param {Palette} palette
   * @param {string} name
   * @param {() => void} drawContent
   * @param {(at: Point | null) => void} [hover]
   */
  constructor(session, palette, name, drawContent, hover) {
    this.#session = session;
    this.#palette = palette;
    this.surface = new Surface(name, "Time range: w and s zoom, a and d move", () => {
      drawGrid(this.surface, this.viewport, { session, palette });
      drawContent();
      drawAxis(this.surface, this.viewport, { session, palette });
      drawRange(this.surface, this.viewport, palette, this.#draft ?? session.choices.range);
    });
    this.viewport = new Viewport(this.surface);
    this.viewport.bounds = session.whole;
    this.viewport.show(session.whole);
    this.surface.listen({
      hover,
      drag: (from) => this.#drag(from),
      doubleClick: () => session.choose({ range: null }),
    });
    this.surface.element.onkeydown = (event) => this.#key(event);
    session.onChange(() => this.surface.invalidate());
  }

  /**
   * Fills the area under evenly spaced values.
   * @param {Float64Array} values
   * @param {number} top The value at full height.
   */
  drawArea(values, top) {
    const { pen, width, height } = this.surface;
    const scale = (height - AXIS_HEIGHT - 4) / (top || 1);
    const step = width / values.length;
    pen.beginPath();
    pen.moveTo(-1, height + 1);
    values.forEach((value, i) => {
      const y = value ? height - Math.max(value * scale, 1.5) : height + 1;
      pen.lineTo(i * step, y);
      pen.lineTo((i + 1) * step, y);
    });
    pen.lineTo(width + 1, height + 1);
    pen.fillStyle = this.#palette.get("accent-soft");
    pen.fill();
    pen.strokeStyle = this.#palette.get("accent");
    pen.lineWidth = 1;
    pen.stroke();
  }

  /**
   * Dragging an edge of the range moves that edge; anywhere else starts a new one.
   * @param {Point} from
   * @returns {Drag}
   */
  #drag(from) {
    const { range } = this.#session.choices;
    const edges = range ? [range.start, range.end].map((time) => this.viewport.toX(time)) : [];
    const held = edges.findIndex((x) => Math.abs(x - from.x) <= EDGE_REACH);
    const anchor = held < 0 ? from : { x: edges[1 - held], y: 0 };
    return (at, done) => {
      const draft = this.viewport.between(anchor, at);
      this.#draft = done ? null : draft;
      if (done) this.#session.choose({ range: draft.end > draft.start ? draft : null });
      this.surface.invalidate();
    };
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const { whole, choices } = this.#session;
    const { start, end } = choices.range ?? whole;
    /** @type {(scale: number, shift: number) => () => void} */
    const adjust = (scale, shift) => () => {
      const length = Math.min(Math.ceil((end - start) * scale), whole.end - whole.start);
      const wanted = Math.round((start + end - length) / 2 + shift * length);
      const first = Math.min(Math.max(wanted, whole.start), whole.end - length);
      const range = length < whole.end - whole.start ? { start: first, end: first + length } : null;
      this.#session.choose({ range });
    };
    const [w, s, a, d] = [adjust(0.5, 0), adjust(2, 0), adjust(1, -0.25), adjust(1, 0.25)];
    dispatchKey(event, { w, s, a, d, ArrowUp: w, ArrowDown: s, ArrowLeft: a, ArrowRight: d });
  }
}
