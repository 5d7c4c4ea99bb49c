import { moment } from "./format.js";

/** @import { Range } from "../model/session.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Surface } from "./surface.js" */
/** @import { Viewport } from "./viewport.js" */

export const AXIS_HEIGHT = 20;
const TICK_SPACING = 120;

/**
 * The first of 1, 2, 5, 10, 20... that is at least `least`.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((digit) => digit * power >= least) ?? 10);
}

/** @param {Viewport} viewport */
function ticks(viewport) {
  const step = roundStep(viewport.perPixel * TICK_SPACING);
  const found = [];
  for (let time = Math.ceil(viewport.start / step) * step; time < viewport.end; time += step)
    found.push({ x: Math.round(viewport.toX(time)), label: moment(time, step, viewport.end) });
  return found;
}

/**
 * @param {Surface} surface
 * @param {Viewport} viewport
 * @param {Palette} palette
 */
export function drawGrid(surface, viewport, palette) {
  for (const { x } of ticks(viewport)) surface.box(palette.get("grid"), x, 0, 1, surface.height);
}

/**
 * @param {Surface} surface
 * @param {Viewport} viewport
 * @param {Palette} palette
 */
export function drawAxis(surface, viewport, palette) {
  surface.box(palette.get("background"), 0, 0, surface.width, AXIS_HEIGHT);
  for (const { x, label } of ticks(viewport)) {
    surface.box(palette.get("line"), x, 4, 1, AXIS_HEIGHT - 4);
    surface.text(palette.get("muted"), label, x + 5, AXIS_HEIGHT / 2, TICK_SPACING);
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
