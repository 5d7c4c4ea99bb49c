import { Address } from "./model/address.js";
import { loadRecording } from "./model/load.js";
import { Session } from "./model/session.js";
import { Spans } from "./model/spans.js";
import { hideTooltip } from "./ui/details.js";
import { dispatchKey, element, fill } from "./ui/dom.js";
import { Palette } from "./ui/palette.js";
import { followTheme } from "./ui/theme.js";
import { aboutView } from "./views/about.js";
import { banner } from "./views/banner.js";
import { flameView } from "./views/flame.js";
import { functionsView } from "./views/functions.js";
import { heapViews } from "./views/heap.js";
import { locksView } from "./views/locks.js";
import { overview } from "./views/overview.js";
import { sourceView } from "./views/source.js";
import { timelineView } from "./views/timeline.js";
import { toolbar } from "./views/toolbar.js";

/** @import { Frame } from "./views/toolbar.js" */
/** @import { View } from "./views/view.js" */

/**
 * The tab that answers the likeliest question.
 * @param {Session} session
 * @param {View[]} views
 */
function usualView({ measures, recording }, views) {
  const misused = recording.heaps.find(({ errors }) => errors.length);
  const wanted = [
    !measures.length && !misused && "about",
    recording.isComparison && "functions",
    measures[0]?.profile.kind === "waiting" && recording.locks.length > 0 && "locks",
    measures.length ? measures[0].profile.resource : misused?.resource,
  ].find(Boolean);
  return views.find(({ id }) => id === wanted) ?? views[0];
}

/**
 * A key goes to whatever has the focus first, then to the view, then to the page. A menu or a
 * button keeps the keys that work it, but no letters.
 * @param {Session} session
 * @param {Frame} frame
 * @param {HTMLInputElement} search
 */
function bindKeys(session, { views, shownView, focusView, switchTheme }, search) {
  const numbers = views.map(({ id }, index) => [index + 1, () => session.choose({ view: id })]);
  const clear = () => {
    session.choose(session.choices.search ? { search: "" } : { range: null });
    focusView();
  };
  const submit = () => {
    focusView();
    shownView().submitSearch?.();
  };
  document.onkeydown = (event) => {
    const { target, key } = event;
    if (target === search) return dispatchKey(event, { Escape: clear, Enter: submit });
    if (target instanceof HTMLTextAreaElement) return dispatchKey(event, { Escape: focusView });
    const isControl = target instanceof Element && target.matches("select, summary, button");
    const isItsKey = target instanceof HTMLSelectElement ? key.length > 1 : key === "Enter";
    if (isControl && isItsKey && key !== "Escape") return;
    dispatchKey(event, {
      ...Object.fromEntries(numbers),
      "/": () => {
        search.focus();
        search.select();
      },
      "?": () => session.choose({ view: "about" }),
      t: switchTheme,
      Escape: clear,
      ...shownView().keys?.(),
    });
  };
}

async function start() {
  const recording = await loadRecording(document.getElementById("recording")?.textContent ?? "");
  const session = new Session(recording);
  const switchTheme = followTheme(session);
  const spans = await Spans.load(recording.timeline);
  const context = { session, palette: new Palette(session), spans };
  const views = [
    flameView,
    timelineView,
    functionsView,
    heapViews,
    locksView,
    sourceView,
    aboutView,
  ].flatMap((make) => make(context) ?? []);
  const usual = usualView(session, views);
  const main = element("main");
  /** @type {Frame} */
  const frame = {
    views,
    switchTheme,
    address: new Address(
      session,
      [usual, ...views].map(({ id }) => id),
    ),
    shownView: () => views.find(({ id }) => id === session.choices.view) ?? usual,
    focusView() {
      /** @type {HTMLElement | null} */
      const target = main.querySelector(".flame, .listing") ?? main.querySelector('[tabindex="0"]');
      target?.focus({ preventScroll: true });
    },
  };
  const { header, search } = toolbar(session, frame);
  document.title = `${recording.title} · sonde`;
  fill(document.body, [header, banner(session, frame), overview(context), main]);
  session.onChange((changed) => {
    const view = frame.shownView();
    hideTooltip();
    if (view.element.parentNode !== main) {
      fill(main, [view.element]);
      document.body.dataset.view = view.id;
    }
    if (changed.view) frame.focusView();
    view.update(changed);
  });
  bindKeys(session, frame, search);
  frame.address.restore();
}

start().catch((error) => {
  fill(document.body, [element("p", "waiting", `This page cannot be shown: ${error}`)]);
  throw error;
});
