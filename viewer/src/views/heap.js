import { AXIS_HEIGHT } from "../ui/axis.js";
import { stackList } from "../ui/code_links.js";
import { hideTooltip, showTooltip } from "../ui/details.js";
import { element, Segments } from "../ui/dom.js";
import { FlameGraph } from "../ui/flame_graph.js";
import { amount, capitalized, counted, exact, moment } from "../ui/format.js";
import { TimeChart } from "../ui/time_chart.js";
import { HeapSites } from "./heap_sites.js";

/** @import { Range, Session } from "../model/session.js" */
/** @import { Heap } from "../model/shape.js" */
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
 * @param {Heap} heap
 * @param {Series} series
 */
function heapChart({ session, palette }, { resource, unit, peakTime }, series) {
  const peak = series.bytes.reduce((most, bytes) => Math.max(most, bytes), 0);
  const isSampled = session.recording.notes.some(
    (note) => note.kind === "estimated" && note.resource === resource,
  );
  const mark = isSampled ? "~" : "";
  let levels = new Float64Array();
  const draw = () => {
    const { surface, viewport } = chart;
    levels = highest(series, session.whole, surface.width);
    chart.drawArea(levels, peak * 1.15);
    const x = Math.min(viewport.toX(peakTime ?? 0), surface.width - 1);
    const label = `peak ${mark}${amount(peak, unit)}`;
    const width = surface.pen.measureText(label).width + 1;
    surface.box(palette.get("muted"), x, AXIS_HEIGHT, 1, surface.height);
    const left = x + width + 12 < surface.width ? x + 6 : x - width - 6;
    surface.text(palette.get("text"), label, left, AXIS_HEIGHT + 10, width);
  };
  const chart = new TimeChart(session, palette, "heap", draw, (at) => {
    if (!at) return hideTooltip();
    const level = levels[Math.floor(at.x)] ?? 0;
    showTooltip(chart.surface, at, {
      title: mark + amount(level, unit),
      location: mark + exact(level, unit),
      facts: [["Live at", moment(chart.viewport.fromX(at.x), chart.viewport.perPixel)]],
    });
  });
  return chart.surface.element;
}

/**
 * @param {Session} session
 * @param {Heap} heap
 */
function errorList(session, { errors, moreErrors, allocated, free, freed }) {
  if (!errors.length) return null;
  /**
   * @param {string} label
   * @param {number} stack
   */
  const labelled = (label, stack) =>
    element(
      "div",
      "labelled",
      element("span", "muted", `${capitalized(label)} at`),
      stackList(session, stack),
    );
  const items = errors.map(
    ({ isDouble, subject, tid, count, stack, firstStack, allocationStack }, index) =>
      element(
        "details",
        { open: index === 0 },
        element(
          "summary",
          {},
          `${isDouble ? "Double" : "Invalid"} ${free} of ${subject} in thread ${tid}${count > 1 ? `, and ${amount(count - 1)} more` : ""}`,
        ),
        labelled(freed, stack),
        firstStack > 0 && labelled(`first ${freed}`, firstStack),
        allocationStack > 0 && labelled(allocated, allocationStack),
      ),
  );
  const more = `Bad ${free}s from ${counted(moreErrors, "more stack")}; sonde report --json has all.`;
  return element("div", "errors", ...items, moreErrors > 0 && element("p", "muted", more));
}

/**
 * @param {Context} context
 * @param {Heap} heap
 * @returns {View | null}
 */
function heapView(context, heap) {
  const { session, palette } = context;
  const { resource: id, title, series } = heap;
  const measures = session.measures.filter(({ profile }) => profile.resource === id);
  const errors = errorList(session, heap);
  if (!series || !measures.length)
    return errors && { id, title, element: element("div", "column", errors), update() {} };
  const measure = () => session.measureAmong(measures);
  const choice = new Segments(
    measures.map(({ name }) => capitalized(name)),
    (index) => session.choose({ measure: measures[index] }),
  );
  const graph = new FlameGraph(session, palette);
  const sites = new HeapSites(session, heap);
  return {
    id,
    title,
    element: element(
      "div",
      "column",
      errors,
      heapChart(context, heap, series),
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

/**
 * A tab for each of the heap, the descriptors and the mappings that the recording has.
 * @param {Context} context
 */
export function heapViews(context) {
  return context.session.recording.heaps.flatMap((heap) => heapView(context, heap) ?? []);
}
