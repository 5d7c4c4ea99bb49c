import { element, fill } from "./dom.js";

/** @import { Point, Surface } from "./surface.js" */

/**
 * What there is to say about the thing under the pointer or the keyboard's cursor.
 * @typedef {object} Details
 * @property {string} title
 * @property {string} [location]
 * @property {[string, string][]} facts
 * @property {string} [values]
 */

const POINTER_GAP = 14;
const tooltip = element("div", { className: "tooltip", role: "tooltip", hidden: true });

/** @param {Details} details */
function render({ title, location, facts, values }) {
  const terms = facts.flatMap(([term, value]) => [
    element("dt", {}, term),
    element("dd", {}, value),
  ]);
  return [
    element("strong", "code", title),
    location && element("span", "muted", location),
    element("dl", {}, ...terms),
    values && element("span", "code values", values),
  ];
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * @param {Surface} surface
 * @param {Point} at
 * @param {Details} details
 */
export function showTooltip(surface, at, details) {
  fill(tooltip, render(details));
  tooltip.hidden = false;
  document.body.append(tooltip);
  const origin = surface.element.getBoundingClientRect();
  const [x, y] = [origin.left + at.x, origin.top + at.y];
  const below = y + POINTER_GAP + tooltip.offsetHeight < innerHeight;
  const left = Math.min(x + POINTER_GAP, innerWidth - tooltip.offsetWidth - POINTER_GAP);
  const top = below ? y + POINTER_GAP : y - POINTER_GAP - tooltip.offsetHeight;
  tooltip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

/** The line under a canvas. It is what a screen reader gets of the selection. */
export class StatusLine {
  element = element("div", { className: "status", role: "status" });
  #hint;

  /** @param {string} hint Shown while nothing is selected. */
  constructor(hint) {
    this.#hint = hint;
    this.show(null);
  }

  /**
   * @param {Details | null} details
   * @param {HTMLElement[]} actions
   */
  show(details, ...actions) {
    const content = details ? render(details) : [element("span", "muted", this.#hint)];
    fill(this.element, [...content, element("span", "spacer"), ...actions]);
  }
}
