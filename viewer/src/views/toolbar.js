import { button, element, Menu } from "../ui/dom.js";
import { amount, capitalized, duration, moment, traceTime } from "../ui/format.js";

/** @import { Address } from "../model/address.js" */
/** @import { Session } from "../model/session.js" */
/** @import { View } from "./view.js" */

/**
 * @typedef {object} Frame What the toolbar needs of the page around it.
 * @property {View[]} views
 * @property {() => View} shownView
 * @property {() => void} focusView
 * @property {() => void} switchTheme
 * @property {Address} address
 */

const LONGEST_THREAD_NAME = 16;

/** @param {Session} session */
function rangeChip(session) {
  const chip = button("", () => session.choose({ range: null }), "Click to clear");
  chip.className = "chip";
  session.onChange(() => {
    const { range, measure, traceTimes } = session.choices;
    chip.hidden = !range;
    if (!range) return;
    const length = range.end - range.start;
    const resolution = (measure ?? session.measures[0])?.profile.resolution ?? 0;
    const doubt = resolution > length / 100 ? ` ± ${duration(resolution)}` : "";
    const from = traceTimes
      ? traceTime(session.recording, range.start, 6)
      : moment(range.start, length / 100);
    chip.textContent = `${duration(length)}${doubt} from ${from} ✕`;
  });
  return chip;
}

/**
 * A button that copies a text, and shows it in case the browser does not let it.
 * @param {string} label
 * @param {string} purpose
 * @param {() => string} text
 */
function copier(label, purpose, text) {
  const field = element("textarea", {
    className: "code",
    readOnly: true,
    ariaLabel: label,
    rows: 3,
  });
  const outcome = element("strong");
  const sheet = element("div", { className: "sheet", hidden: true }, outcome, ` ${purpose}`, field);
  /** @param {string} words */
  const tell = (words) => () => {
    outcome.textContent = words;
  };
  const copy = () => {
    field.value = text();
    sheet.hidden = false;
    field.select();
    field.focus();
    navigator.clipboard.writeText(field.value).then(tell("Copied."), tell("Press Ctrl+C to copy."));
  };
  field.onblur = () => {
    sheet.hidden = true;
  };
  return element("span", "copier", button(label, copy, purpose), sheet);
}

/** @param {Session} session */
function rangeCommand(session) {
  const { options } = session.recording;
  if (options === null) return null;
  const made = copier(
    "Copy command",
    "The command for a page of this range alone, in full.",
    () => {
      const { start, end } = session.choices.range ?? session.whole;
      return `sonde view ${options} --time ${[start, end].map((ns) => (ns / 1e9).toFixed(9))}`;
    },
  );
  session.onChange(() => {
    made.hidden = !session.choices.range;
  });
  return made;
}

/**
 * @param {Session} session
 * @param {Frame} frame
 */
function threadMenu(session, { focusView }) {
  const { threads } = session.recording;
  if (threads.length < 2) return null;
  const names = threads.map(({ name, tid, fiber }) => {
    const short =
      name.length > LONGEST_THREAD_NAME ? `${name.slice(0, LONGEST_THREAD_NAME - 1)}…` : name;
    return `${short} ${tid}${fiber ? ` fiber ${fiber}` : ""}`;
  });
  const options = [`All ${amount(threads.length)} threads`, ...names];
  const choose = (/** @type {number} */ index) =>
    session.choose({ thread: index ? index - 1 : null });
  const menu = new Menu("Thread", choose, focusView);
  session.onChange((changed) => {
    if ("thread" in changed) menu.show(options, (session.choices.thread ?? -1) + 1);
  });
  return menu.element;
}

/**
 * @param {Session} session
 * @param {Frame} frame
 */
function measureMenu(session, { shownView, focusView }) {
  const choose = (/** @type {number} */ index) =>
    session.choose({ measure: shownView().measures?.[index] });
  const menu = new Menu("Measure", choose, focusView);
  session.onChange(() => {
    const { measures = [], measure } = shownView();
    menu.element.hidden = !measures.length;
    if (measure && measures.length)
      menu.show(
        measures.map(({ name }) => capitalized(name)),
        measures.indexOf(measure()),
      );
  });
  return menu.element;
}

/** @param {Session} session */
function searchBox(session) {
  const box = element("input", { type: "search", placeholder: "Search  /", ariaLabel: "Search" });
  box.spellcheck = false;
  box.oninput = () =>
    session.choose({ search: box.value }, session.choices.search && box.value ? "detail" : "step");
  session.onChange(({ search }) => {
    if (search === undefined) return;
    if (box.value !== search) box.value = search;
    box.ariaInvalid = String(Boolean(search) && !session.pattern);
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
      const badge = { className: "badge", title: notes.map(({ text }) => text).join("\n") };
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
 * @param {Frame} frame
 */
export function toolbar(session, frame) {
  const { title } = session.recording;
  const search = searchBox(session);
  const theme = button("◐", frame.switchTheme, "Light or dark");
  theme.ariaLabel = theme.title;
  const linkTo = () => new URL(frame.address.fragment, location.href).href;
  const header = element(
    "header",
    {},
    element(
      "div",
      "heading",
      element("span", "brand", "sonde"),
      tabs(session, frame.views),
      element("h1", { className: "code", title }, title),
      copier("Copy link", "This view. For a colleague, send the file with it.", linkTo),
      theme,
    ),
    element(
      "div",
      "choices",
      measureMenu(session, frame),
      threadMenu(session, frame),
      rangeChip(session),
      rangeCommand(session),
      element("span", "spacer"),
      search,
    ),
  );
  return { header, search };
}
