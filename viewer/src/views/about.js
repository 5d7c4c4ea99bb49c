import { element } from "../ui/dom.js";

/** @import { Context, View } from "./view.js" */

/** @type {[string, string][]} */
const KEYS = [
  ["1 to 6", "Show a view"],
  ["/", "Search; /text/ is a regular expression"],
  ["Arrows", "Move between frames, calls or rows"],
  ["Enter", "Zoom to a frame; choose a call as the time range"],
  ["W S, Ctrl+wheel", "Zoom in and out"],
  ["A D, drag", "Move sideways"],
  ["N", "Go to the next match on the timeline"],
  ["Esc", "Zoom out, then clear the search, then the range"],
  ["T", "Switch between light and dark"],
];

/**
 * @param {string} title
 * @param {[string, string][]} pairs
 */
function definitions(title, pairs) {
  const terms = pairs.flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]);
  return element("section", {}, element("h3", {}, title), element("dl", {}, ...terms));
}

/**
 * @param {Context} context
 * @returns {View}
 */
export function aboutView({ session }) {
  const { facts, notes } = session.recording;
  const list = element("ul", "notes", ...notes.map((note) => element("li", {}, note)));
  return {
    id: "about",
    title: "About",
    element: element(
      "div",
      { className: "about", tabIndex: 0 },
      notes.length > 0 && element("section", {}, element("h3", {}, "Notes"), list),
      definitions("Recording", facts),
      definitions("Keys", KEYS),
    ),
    update() {},
  };
}
