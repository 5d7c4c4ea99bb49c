import { button, element, menu } from "../ui/dom.js";
import { amount, capitalized, duration, moment, threadName } from "../ui/format.js";

/** @import { Session } from "../model/session.js" */
/** @import { View } from "./view.js" */

/** @param {Session} session */
function rangeChip(session) {
  const chip = button("", () => session.choose({ range: null }));
  chip.className = "chip";
  session.onChange(() => {
    const { range, measure } = session.choices;
    chip.hidden = !range;
    if (!range) return;
    const length = range.end - range.start;
    const resolution = measure?.profile.resolution ?? 0;
    const doubt = resolution > length / 100 ? ` ± ${duration(resolution)}` : "";
    const seconds = [range.start, range.end].map((ns) => (ns / 1e9).toFixed(9));
    chip.title = `Click to clear. For every call in this range: sonde view --time ${seconds}`;
    chip.textContent = `${duration(length)}${doubt} from ${moment(range.start, length / 100)} ✕`;
  });
  return chip;
}

/** @param {Session} session */
function threadMenu(session) {
  const { threads } = session.recording;
  if (threads.length < 2) return null;
  const names = [`All ${amount(threads.length)} threads`, ...threads.map(threadName)];
  return menu("Thread", names, (index) => session.choose({ thread: index ? index - 1 : null }));
}

/**
 * @param {Session} session
 * @param {View[]} views
 */
function measureMenu(session, views) {
  const { measures } = session;
  const names = measures.map(({ name }) => capitalized(name));
  const select = menu("Measure", names, (index) => session.choose({ measure: measures[index] }));
  session.onChange(() => {
    const { view, measure } = session.choices;
    select.hidden = !views.find(({ id }) => id === view)?.measured;
    select.selectedIndex = measures.findIndex(({ name }) => name === measure?.name);
  });
  return select;
}

/** @param {Session} session */
function searchBox(session) {
  const box = element("input", { type: "search", placeholder: "Search  /", ariaLabel: "Search" });
  box.spellcheck = false;
  box.oninput = () => session.choose({ search: box.value });
  session.onChange(({ search }) => {
    if (search !== undefined) box.value = search;
  });
  return box;
}

/**
 * @param {Session} session
 * @param {View[]} views
 */
function tabs(session, views) {
  const { notes } = session.recording;
  const buttons = views.map(({ id, title }, index) => {
    const tab = button(title, () => session.choose({ view: id }), `Key: ${index + 1}`);
    tab.role = "tab";
    if (id === "about" && notes.length) {
      const badge = { className: "badge", title: notes.join("\n") };
      tab.append(element("span", badge, String(notes.length)));
    }
    session.onChange(() => {
      tab.ariaSelected = String(session.choices.view === id);
    });
    return tab;
  });
  return element("nav", { role: "tablist" }, ...buttons);
}

/**
 * @param {Session} session
 * @param {View[]} views
 */
export function toolbar(session, views) {
  const { title } = session.recording;
  const search = searchBox(session);
  const theme = button("◐", () => session.choose({ dark: !session.choices.dark }), "Light or dark");
  theme.ariaLabel = theme.title;
  const header = element(
    "header",
    {},
    element("span", "brand", "sonde"),
    tabs(session, views),
    element("h1", { className: "code", title }, title),
    rangeChip(session),
    threadMenu(session),
    measureMenu(session, views),
    search,
    theme,
  );
  return { header, search };
}
