import { slowestCall } from "../model/latency.js";
import { neighbours } from "../model/tree.js";
import { weightsOf } from "../model/weights.js";
import { button, element, withBar } from "../ui/dom.js";
import { amount, duration, percent } from "../ui/format.js";

/** @import { Measure, Session } from "../model/session.js" */
/** @import { Latency } from "../model/shape.js" */
/** @import { FunctionRow } from "../model/tree.js" */
/** @import { Context } from "./view.js" */

const MOST_NEIGHBOURS = 30;

/**
 * @param {Latency} latency
 * @param {string} title
 */
function histogram({ buckets, min, p50, p99, max }, title) {
  const counts = new Map(buckets);
  const most = Math.max(...counts.values());
  const lines = [];
  for (let low = buckets[0][0]; low <= max; low = 2 * low || 1) {
    const count = counts.get(low) ?? 0;
    lines.push(
      element("span", "muted", `${duration(low)} – ${duration(2 * low || 1)}`),
      withBar(element("span", count ? "solid" : ""), count / most),
      element("span", {}, count ? amount(count) : ""),
    );
  }
  const marks = Object.entries({ min, p50, p99, max }).map(([name, ns]) =>
    element("div", {}, element("span", "muted", name), element("strong", {}, duration(ns))),
  );
  return element(
    "section",
    {},
    element("h3", {}, title),
    element("div", "figures", ...marks),
    element("div", "histogram", ...lines),
  );
}

/**
 * @param {Session} session
 * @param {Measure} measure
 * @param {string} title
 * @param {FunctionRow[]} rows
 * @param {number} whole
 */
function neighbourList(session, { profile, unit }, title, rows, whole) {
  if (!rows.length) return null;
  const items = rows.slice(0, MOST_NEIGHBOURS).map(({ place, total, count }) => {
    const name = session.name(place);
    const item = button("", () => session.choose({ place, search: "" }), name);
    item.append(
      element("span", "code", name),
      element("span", "muted", profile.kind === "calls" ? `${amount(count)}×` : ""),
      element("span", "weight", amount(total, unit)),
      element("span", "weight muted", percent(total, whole)),
    );
    return withBar(item, total / whole);
  });
  const more = rows.length - items.length;
  return element(
    "section",
    `neighbours ${title.toLowerCase()}`,
    element("h3", {}, title),
    ...items,
    more > 0 && element("p", "muted", `and ${amount(more)} more`),
  );
}

/**
 * @param {Context} context
 * @param {Measure} measure
 * @param {FunctionRow} row
 * @param {{narrowed: boolean, byPlace: Map<number, Latency>} | null} latencies
 */
export function functionDetails({ session, spans }, measure, { place, total }, latencies) {
  const weights = weightsOf(measure.profile, session.choices);
  const own = weights[measure.column];
  const [callers, callees] = neighbours(measure.profile, weights.count, own, place);
  const latency = latencies?.byPlace.get(place);
  const whole = session.narrowed && !latencies?.narrowed;
  const hasSource = session.recording.places[place][2] in session.recording.sources;
  const range = latency && slowestCall(session, spans, place);
  return [
    element("h2", "code", session.name(place)),
    element(
      "p",
      "muted",
      element("span", "spacer", session.location(place)),
      range && button("Slowest call", () => session.choose({ view: "timeline", range })),
      hasSource && button("Source", () => session.choose({ view: "source", place })),
    ),
    latency && histogram(latency, whole ? "Duration, in the whole recording" : "Duration"),
    neighbourList(session, measure, "Callers", callers, total),
    neighbourList(session, measure, "Callees", callees, total),
  ];
}
