import { loadRecording } from "./model/load.js";
import { Session } from "./model/session.js";
import { Spans } from "./model/spans.js";
import { hideTooltip } from "./ui/details.js";
import { dispatchKey, element, fill } from "./ui/dom.js";
import { Palette } from "./ui/palette.js";
import { aboutView } from "./views/about.js";
import { flameView } from "./views/flame.js";
import { functionsView } from "./views/functions.js";
import { heapView } from "./views/heap.js";
import { overview } from "./views/overview.js";
import { sourceView } from "./views/source.js";
import { timelineView } from "./views/timeline.js";
import { toolbar } from "./views/toolbar.js";

/** @import { View } from "./views/view.js" */

/** @param {HTMLElement} main */
function focusView(main) {
  /** @type {HTMLElement | null} */
  const target = main.querySelector(".flame") ?? main.querySelector("[tabindex]");
  target?.focus({ preventScroll: true });
}

/**
 * @param {Session} session
 * @param {View[]} views
 * @param {HTMLElement} main
 */
function followView(session, views, main) {
  session.onChange((changed) => {
    const view = views.find(({ id }) => id === session.choices.view) ?? views[0];
    hideTooltip();
    if (changed.view) {
      fill(main, [view.element]);
      focusView(main);
      document.body.dataset.view = view.id;
    }
    view.update(changed);
  });
}

/**
 * @param {Session} session
 * @param {View[]} views
 * @param {HTMLElement} main
 * @param {HTMLInputElement} search
 */
function bindKeys(session, views, main, search) {
  const numbers = views.map(({ id }, index) => [index + 1, () => session.choose({ view: id })]);
  const clear = () => {
    session.choose(session.choices.search ? { search: "" } : { range: null });
    focusView(main);
  };
  document.onkeydown = (event) => {
    if (event.target instanceof HTMLSelectElement) return;
    if (event.target === search)
      return dispatchKey(event, { Escape: clear, Enter: () => focusView(main) });
    dispatchKey(event, {
      ...Object.fromEntries(numbers),
      "/": () => {
        search.focus();
        search.select();
      },
      "?": () => session.choose({ view: "about" }),
      t: () => session.choose({ dark: !session.choices.dark }),
      Escape: clear,
    });
  };
}

async function start() {
  const recording = await loadRecording(document.getElementById("recording")?.textContent ?? "");
  const session = new Session(recording);
  session.onChange(() => {
    document.documentElement.dataset.theme = session.choices.dark ? "dark" : "light";
  });
  const spans = await Spans.load(recording.timeline);
  const context = { session, palette: new Palette(session), spans };
  const views = [flameView, timelineView, functionsView, heapView, sourceView, aboutView].flatMap(
    (make) => make(context) ?? [],
  );
  const main = element("main");
  const { header, search } = toolbar(session, views);
  document.title = `${recording.title} · sonde`;
  fill(document.body, [header, overview(context), main]);
  followView(session, views, main);
  bindKeys(session, views, main, search);

  const darkScheme = matchMedia("(prefers-color-scheme: dark)");
  darkScheme.onchange = () => session.choose({ dark: darkScheme.matches });
  const usual = session.choices.measure?.profile.kind === "heap" ? "heap" : "";
  const first = views.find(({ id }) => id === (location.hash.slice(1) || usual)) ?? views[0];
  session.choose({ view: first.id, dark: darkScheme.matches });
}

start().catch((error) => {
  fill(document.body, [element("p", "waiting", `This page cannot be shown: ${error}`)]);
  throw error;
});
