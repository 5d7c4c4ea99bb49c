import { measuresOf } from "../model/session.js";
import { AXIS_HEIGHT } from "../ui/axis.js";
import { hideTooltip, showTooltip } from "../ui/details.js";
import { element, segments } from "../ui/dom.js";
import { FlameGraph } from "../ui/flame_graph.js";
import { amount, capitalized, moment } from "../ui/format.js";
import { TimeChart } from "../ui/time_chart.js";

/** @import { Range } from "../model/session.js" */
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
  const peakTime = series.time[series.bytes.indexOf(peak)];
  let levels = new Float64Array();
  const draw = () => {
    const { surface, viewport } = chart;
    levels = highest(series, session.whole, surface.width);
    chart.drawArea(levels, peak * 1.15);
    const x = Math.min(viewport.toX(peakTime), surface.width - 1);
    const label = `peak ${amount(peak, "bytes")}`;
    const width = surface.pen.measureText(label).width + 1;
    surface.box(palette.get("muted"), x, AXIS_HEIGHT, 1, surface.height);
    const left = x + width + 12 < surface.width ? x + 6 : x - width - 6;
    surface.text(palette.get("text"), label, left, AXIS_HEIGHT + 10, width);
  };
  const chart = new TimeChart(session, palette, "heap", draw, (at) => {
    if (!at) return hideTooltip();
    showTooltip(chart.surface, at, {
      title: amount(levels[Math.floor(at.x)] ?? 0, "bytes"),
      facts: [["Live at", moment(chart.viewport.fromX(at.x), chart.viewport.perPixel)]],
    });
  });
  return chart.surface.element;
}

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function heapView(context) {
  const { session, palette } = context;
  const { heap, profiles } = session.recording;
  const measures = profiles.filter(({ kind }) => kind === "heap").flatMap(measuresOf);
  if (!heap || !measures.length) return null;
  let measure = measures[0];
  const names = measures.map(({ name }) => capitalized(name));
  const choice = segments(names, (index) => {
    measure = measures[index];
    graph.show(measure);
  });
  const graph = new FlameGraph(session, palette, choice);
  return {
    id: "heap",
    title: "Heap",
    element: element("div", "column", heapChart(context, heap), graph.element),
    update: () => graph.show(measure),
  };
}
