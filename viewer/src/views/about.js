import { element } from "../ui/dom.js";
import { duration } from "../ui/format.js";

/** @import { Session } from "../model/session.js" */
/** @import { Context, View } from "./view.js" */

/** @type {[string, string][]} */
const KEYS = [
  ["1 to 6", "Show a view"],
  ["/", "Search names, values such as id=1337, or source; /text/ is a regular expression"],
  ["N P", "Go to the next match, or the one before"],
  ["Arrows", "Move between frames, calls, rows or lines"],
  ["I", "Show or hide the instructions under the source"],
  ["Enter", "Zoom to a frame; choose a call as the time range; open a row in Source"],
  ["W S, Ctrl+wheel", "Zoom in and out, about the selection"],
  ["A D, drag", "Move sideways"],
  ["U", "Go to the next line that never ran"],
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

/** @param {Session} session */
function nothingHappened({ recording }) {
  const { asked, title, start, end, isPart } = recording;
  const when = isPart ? `In these ${duration(end - start)} of` : `In ${duration(end - start)} of`;
  return element(
    "section",
    "empty",
    element("h2", {}, "Nothing happened"),
    element(
      "p",
      {},
      `${when} `,
      element("span", "code", title),
      asked.length ? ", there was no event of:" : ", there was no event.",
    ),
    element("ul", "code", ...asked.map((name) => element("li", {}, name))),
  );
}

/**
 * @param {Context} context
 * @returns {View}
 */
export function aboutView({ session, spans }) {
  const { facts, notes, heaps } = session.recording;
  const items = notes.map(({ text, isSerious }) => element("li", isSerious ? "serious" : "", text));
  return {
    id: "about",
    title: "About",
    element: element(
      "div",
      { className: "about", tabIndex: 0 },
      !session.measures.length &&
        !spans.rows.length &&
        !heaps.some(({ errors }) => errors.length) &&
        nothingHappened(session),
      notes.length > 0 &&
        element("section", {}, element("h3", {}, "Notes"), element("ul", "notes", ...items)),
      definitions("Recording", facts),
      definitions("Keys", KEYS),
    ),
    update() {},
  };
}
