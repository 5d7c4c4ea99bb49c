import { element, link } from "./dom.js";

/** @import { Measure, Session } from "../model/session.js" */

/**
 * Opens Source at a place.
 * @param {Session} session
 * @param {number} place
 * @param {Measure | null} measure
 */
export function openSource(session, place, measure = session.choices.measure) {
  const { places } = session;
  const [file, line] = [places.file[place], places.line[place]];
  session.choose({ view: "source", place: places.functionOf(place), file, line, top: 0, measure });
}

/**
 * A place's file and line, which leads to Source if that can show it.
 * @param {Session} session
 * @param {number} place
 * @param {Measure} [measure]
 */
export function sourceLink(session, place, measure) {
  const { places, recording } = session;
  const text = places.source(place);
  if (!places.hasLine(place) || !(places.file[place] in recording.sources))
    return element("span", "muted", text);
  return link(text, () => openSource(session, place, measure), recording.paths[places.file[place]]);
}

/**
 * The frames of one of the recording's stacks, innermost first.
 * @param {Session} session
 * @param {number} stack
 */
export function stackList(session, stack) {
  const { places } = session;
  const frames = places.ofStack(stack).map((place) => {
    const look = { className: `code ${places.kind(place)}`, title: places.name(place) };
    const name = element("span", look, places.shortName(place));
    return element("li", {}, name, places.file[place] > 0 && " ", sourceLink(session, place));
  });
  return element("ol", "stack", ...frames);
}
