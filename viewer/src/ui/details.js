import { element, fill } from "./dom.js";

/** @import { Child } from "./dom.js" */
/** @import { Point, Surface } from "./surface.js" */

/**
 * What there is to say about the thing under the pointer or the keyboard's cursor.
 * @typedef {object} Details
 * @property {string} title
 * @property {string} [location]
 * @property {Fact[]} facts
 * @property {string} [values]
 * @property {string[]} [more] Lines for a tooltip alone, such as those of a stack.
 *
 * @typedef {[term: string, value: string, exactly?: string]} Fact
 */

const POINTER_GAP = 14;
const tooltip = element("div", { className: "tooltip", role: "tooltip", hidden: true });

/**
 * @param {Details} details
 * @param {boolean} inFull
 */
function render({ title, location, facts, values, more }, inFull) {
  const terms = facts.map(([term, value, exactly = ""]) =>
    element(
      "div",
      { title: exactly },
      element("dt", {}, term),
      element("dd", {}, value),
      inFull && element("dd", "muted", value.startsWith(exactly) ? "" : exactly),
    ),
  );
  return [
    element("strong", { className: "code", title }, title),
    location && element("span", "muted", location),
    element("dl", {}, ...terms),
    values && element("span", { className: "code values", title: values }, values),
    inFull && Boolean(more?.length) && element("span", "code values", more?.join("\n")),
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
  fill(tooltip, render(details, true));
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
   * @param {Child[]} actions
   */
  show(details, ...actions) {
    const content = details ? render(details, false) : [element("span", "muted", this.#hint)];
    fill(this.element, [...content, element("span", "spacer"), ...actions]);
  }
}
