import { moment, traceTime } from "./format.js";

/** @import { Range, Session } from "../model/session.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Surface } from "./surface.js" */
/** @import { Viewport } from "./viewport.js" */

export const AXIS_HEIGHT = 20;
const TICK_SPACING = 120;
const TRACE_TICK_SPACING = 150;

/**
 * The first of 1, 2, 5, 10, 20... that is at least `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((digit) => digit * power >= least) ?? 10);
}

/**
 * Ticks fall on round times, which on the machine's clock are elsewhere than from the start.
 * @param {Viewport} viewport
 * @param {Session} session
 */
function ticks(viewport, { choices, recording }) {
  const step = roundStep(
    viewport.perPixel * (choices.traceTimes ? TRACE_TICK_SPACING : TICK_SPACING),
  );
  const shift = choices.traceTimes ? recording.originRest : 0;
  const digits = Math.max(9 - Math.floor(Math.log10(step)), 1);
  const found = [];
  const first = Math.ceil((viewport.start + shift) / step) * step - shift;
  for (let time = first; time < viewport.end; time += step) {
    const label = choices.traceTimes
      ? traceTime(recording, time, digits)
      : moment(time, step, viewport.end);
    found.push({ x: Math.round(viewport.toX(time)), label });
  }
  return found;
}

/**
 * @param {Surface} surface
 * @param {Viewport} viewport
 * @param {{session: Session, palette: Palette}} context
 */
export function drawGrid(surface, viewport, { session, palette }) {
  for (const { x } of ticks(viewport, session))
    surface.box(palette.get("grid"), x, 0, 1, surface.height);
}

/**
 * @param {Surface} surface
 * @param {Viewport} viewport
 * @param {{session: Session, palette: Palette}} context
 */
export function drawAxis(surface, viewport, { session, palette }) {
  surface.box(palette.get("background"), 0, 0, surface.width, AXIS_HEIGHT);
  for (const { x, label } of ticks(viewport, session)) {
    surface.box(palette.get("line"), x, 4, 1, AXIS_HEIGHT - 4);
    if (x + 5 + surface.pen.measureText(label).width < surface.width)
      surface.text(palette.get("muted"), label, x + 5, AXIS_HEIGHT / 2, TRACE_TICK_SPACING);
  }
}

/**
 * Veils what lies outside a range.
 * @param {Surface} surface
 * @param {Viewport} viewport
 * @param {Palette} palette
 * @param {Range | null} range
 */
export function drawRange(surface, viewport, palette, range) {
  if (!range) return;
  const [left, right] = [range.start, range.end].map((time) =>
    Math.min(Math.max(viewport.toX(time), -2), surface.width + 2),
  );
  surface.box(palette.get("veil"), 0, 0, left, surface.height);
  surface.box(palette.get("veil"), right, 0, surface.width - right, surface.height);
  for (const x of [left - 1.5, right])
    surface.box(palette.get("accent"), x, 0, 1.5, surface.height);
}
