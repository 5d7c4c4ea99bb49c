import { AXIS_HEIGHT } from "../ui/axis.js";
import { stackList } from "../ui/code_links.js";
import { hideTooltip, showTooltip } from "../ui/details.js";
import { element, Segments } from "../ui/dom.js";
import { FlameGraph } from "../ui/flame_graph.js";
import { amount, capitalized, counted, exact, moment } from "../ui/format.js";
import { TimeChart } from "../ui/time_chart.js";
import { HeapSites } from "./heap_sites.js";

/** @import { Range, Session } from "../model/session.js" */
/** @import { Context, View } from "./view.js" */

/** @typedef {{time: Float64Array, bytes: Float64Array}} Series */

/**
 * The most that was live in each of `steps` equal parts of the recording.
 * @param {Series} series
 * @param {Range} whole
 * @param {number} steps
 */
function highest({ time, bytes }, { start, end }, steps) {
  const levels = new Float64Array(steps);
  for (let step = 0, next = 0; step < steps; step++) {
    levels[step] = next ? bytes[next - 1] : 0;
    for (; next < time.length && time[next] <= start + ((step + 1) * (end - start)) / steps; next++)
      levels[step] = Math.max(levels[step], bytes[next]);
  }
  return levels;
}

/**
 * @param {Context} context
 * @param {Series} series
 */
function heapChart({ session, palette }, series) {
  const peak = series.bytes.reduce((most, bytes) => Math.max(most, bytes), 0);
  const mark = session.recording.notes.some(({ kind }) => kind === "estimated") ? "~" : "";
  let levels = new Float64Array();
  const draw = () => {
    const { surface, viewport } = chart;
    levels = highest(series, session.whole, surface.width);
    chart.drawArea(levels, peak * 1.15);
    const x = Math.min(viewport.toX(session.recording.peakTime ?? 0), surface.width - 1);
    const label = `peak ${mark}${amount(peak, "bytes")}`;
    const width = surface.pen.measureText(label).width + 1;
    surface.box(palette.get("muted"), x, AXIS_HEIGHT, 1, surface.height);
    const left = x + width + 12 < surface.width ? x + 6 : x - width - 6;
    surface.text(palette.get("text"), label, left, AXIS_HEIGHT + 10, width);
  };
  const chart = new TimeChart(session, palette, "heap", draw, (at) => {
    if (!at) return hideTooltip();
    const level = levels[Math.floor(at.x)] ?? 0;
    showTooltip(chart.surface, at, {
      title: mark + amount(level, "bytes"),
      location: mark + exact(level, "bytes"),
      facts: [["Live at", moment(chart.viewport.fromX(at.x), chart.viewport.perPixel)]],
    });
  });
  return chart.surface.element;
}

/** @param {Session} session */
function errorList(session) {
  const { heapErrors, moreHeapErrors } = session.recording;
  if (!heapErrors.length) return null;
  const items = heapErrors.map(({ error, pointer, tid, count, stack, allocationStack }, index) =>
    element(
      "details",
      { open: index === 0 },
      element(
        "summary",
        {},
        `${error} of ${pointer} in thread ${tid}${count > 1 ? `, and ${amount(count - 1)} more` : ""}`,
      ),
      element("div", "labelled", element("span", "muted", "Freed at"), stackList(session, stack)),
      allocationStack > 0 &&
        element(
          "div",
          "labelled",
          element("span", "muted", "Allocated at"),
          stackList(session, allocationStack),
        ),
    ),
  );
  const more = `Bad frees from ${counted(moreHeapErrors, "more stack")}; sonde report --json has all.`;
  return element("div", "errors", ...items, moreHeapErrors > 0 && element("p", "muted", more));
}

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function heapView(context) {
  const { session, palette } = context;
  const { heap } = session.recording;
  const measures = session.measures.filter(({ profile }) => profile.kind === "heap");
  const errors = errorList(session);
  if (!heap || !measures.length)
    return (
      errors && {
        id: "heap",
        title: "Heap",
        element: element("div", "column", errors),
        update() {},
      }
    );
  const measure = () => session.measureAmong(measures);
  const choice = new Segments(
    measures.map(({ name }) => capitalized(name)),
    (index) => session.choose({ measure: measures[index] }),
  );
  const graph = new FlameGraph(session, palette);
  const sites = new HeapSites(session);
  return {
    id: "heap",
    title: "Heap",
    element: element(
      "div",
      "column",
      errors,
      heapChart(context, heap),
      element("div", "tools ruled", choice.element),
      element("div", "split sites", graph.element, sites.element),
    ),
    measure,
    keys: () => graph.keys(),
    update(changed) {
      choice.press(measures.indexOf(measure()));
      graph.show(measure(), changed);
      sites.show(measure());
    },
  };
}
