import { element, fill, link } from "../ui/dom.js";

/** @import { Session } from "../model/session.js" */
/** @import { Frame } from "./toolbar.js" */

const MOST_NOTES = 2;

/**
 * The notes that bear on what a view shows, above it. About has them all.
 * @param {Session} session
 * @param {Frame} frame
 */
export function banner(session, { shownView, address }) {
  const strip = element("div", { className: "banner", role: "note" });
  session.onChange(() => {
    const view = shownView();
    const unknown = address.takeUnknown();
    const misfit =
      unknown.length > 0 && `This page does not have the link's ${unknown.join(" or ")}. `;
    const resource = view.measure?.().profile.resource ?? view.id;
    const notes = session.recording.notes
      .filter(
        (note) =>
          note.isSerious || (note.resource ? note.resource === resource : note.kind === "cut"),
      )
      .sort((a, b) => Number(b.isSerious) - Number(a.isSerious));
    const shown = notes.slice(0, MOST_NOTES);
    const rest = notes.length - shown.length;
    strip.hidden = !misfit && (!notes.length || view.id === "about");
    strip.classList.toggle("serious", Boolean(misfit || shown[0]?.isSerious));
    fill(strip, [
      misfit && element("span", {}, misfit),
      ...shown.map(({ text }) => element("span", {}, `${text} `)),
      rest > 0 && link(`${rest} more`, () => session.choose({ view: "about" })),
    ]);
  });
  return strip;
}
