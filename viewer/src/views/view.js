/** @import { Choices, Measure, Session } from "../model/session.js" */
/** @import { Spans } from "../model/spans.js" */
/** @import { Bindings } from "../ui/dom.js" */
/** @import { Palette } from "../ui/palette.js" */

/**
 * One tab of the page. A view's maker returns null when the recording has nothing for it.
 * @typedef {object} View
 * @property {string} id
 * @property {string} title
 * @property {HTMLElement} element
 * @property {Measure[]} [measures] Those that it can show.
 * @property {() => Measure} [measure] The one that it does.
 * @property {() => Bindings} [keys] They work wherever the focus is.
 * @property {() => void} [submitSearch] On Enter in the search box.
 * @property {(changed: Partial<Choices>) => void} update Called only while it is shown.
 *
 * @typedef {{session: Session, palette: Palette, spans: Spans}} Context
 */

export {};
