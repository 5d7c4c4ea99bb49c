import { element, fill, link } from "../ui/dom.js";

/** @import { Session } from "../model/session.js" */
/** @import { View } from "./view.js" */

const MOST_NOTES = 2;

/**
 * The notes that bear on what a view shows, above it. About has them all.
 * @param {Session} session
 * @param {() => View} shownView
 */
export function banner(session, shownView) {
  const strip = element("div", { className: "banner", role: "note" });
  session.onChange(() => {
    const view = shownView();
    const kind = view.measure?.().profile.kind;
    const notes = session.recording.notes
      .filter((note) => note.isSerious || (note.isOfHeap ? kind === "heap" : note.kind === "cut"))
      .sort((a, b) => Number(b.isSerious) - Number(a.isSerious));
    const shown = notes.slice(0, MOST_NOTES);
    const rest = notes.length - shown.length;
    strip.hidden = !notes.length || view.id === "about";
    strip.classList.toggle("serious", shown[0]?.isSerious ?? false);
    fill(strip, [
      ...shown.map(({ text }) => element("span", {}, `${text} `)),
      rest > 0 && link(`${rest} more`, () => session.choose({ view: "about" })),
    ]);
  });
  return strip;
}
