import { slowestCall, wholeLatencies } from "../model/latency.js";
import { linesOfFunction } from "../model/lines.js";
import { neighbours } from "../model/tree.js";
import { weightsOf } from "../model/weights.js";
import { openSource } from "../ui/code_links.js";
import { button, element, withBar } from "../ui/dom.js";
import { amount, duration, exact, percent } from "../ui/format.js";
import { hottestInstructions } from "./instructions.js";
import { slowCalls } from "./slow_calls.js";

/** @import { Latencies, Latency } from "../model/latency.js" */
/** @import { Measure, Session } from "../model/session.js" */
/** @import { PlaceRow } from "../model/tree.js" */
/** @import { Context } from "./view.js" */

/**
 * @typedef {{beganEarlier: number, unfinished: number}} Cuts
 * @typedef {{label: string, hint: string, calls?: number, total: number, open: () => void}} Part
 */

const MOST_PARTS = 30;

/** @param {Cuts} cuts */
export function cutText({ beganEarlier, unfinished }) {
  const parts = [
    beganEarlier > 0 && `${amount(beganEarlier)} began earlier`,
    unfinished > 0 && `${amount(unfinished)} unfinished`,
  ];
  return `Calls that are timed only in part: ${parts.filter(Boolean).join(", ")}.`;
}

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
    element(
      "div",
      { title: exact(ns, "ns") },
      element("span", "muted", name),
      element("strong", {}, duration(ns)),
    ),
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
 * How a function's total divides.
 * @param {Session} session
 * @param {Measure} measure
 * @param {string} title
 * @param {Part[]} parts
 * @param {number} whole
 */
function partList(session, { profile, unit }, title, parts, whole) {
  if (!parts.length) return null;
  const mark = session.markOf(profile);
  const items = parts.slice(0, MOST_PARTS).map(({ label, hint, calls, total, open }) => {
    const item = button("", open, hint);
    item.append(
      element("span", "code", label),
      element("span", "muted", calls === undefined ? "" : `${mark}${amount(calls)}×`),
      element(
        "span",
        { className: "weight", title: mark + exact(total, unit) },
        mark + amount(total, unit),
      ),
      element("span", "weight muted", percent(total, whole)),
    );
    return withBar(item, total / whole);
  });
  const more = parts.length - items.length;
  const overlap = parts.reduce((sum, { total }) => sum + total, 0) > whole + 0.5;
  return element(
    "section",
    `neighbours ${title.toLowerCase()}`,
    element("h3", {}, title),
    ...items,
    more > 0 && element("p", "muted", `and ${amount(more)} more`),
    overlap && element("p", "muted", "In recursion the parts overlap."),
  );
}

/**
 * What opens Source at a function's heaviest line, or else at its first; null if neither is known.
 * @param {Session} session
 * @param {Measure} measure
 * @param {number} place
 */
export function openFunction(session, measure, place) {
  const line = linesOfFunction(session, measure, place)[0]?.[0] ?? place;
  return session.places.hasLine(line) ? () => openSource(session, line, measure) : null;
}

/**
 * @param {Context} context
 * @param {Measure} measure
 * @param {number} place
 * @param {Latency} whole
 */
function slowestButton({ session, spans }, { profile }, place, whole) {
  const slowest = slowestCall(spans, session.scopeOf(profile), place, whole.max);
  if (!slowest) return null;
  const { span, isCertain } = slowest;
  const range = { start: spans.start[span], end: Math.max(spans.end(span), spans.start[span] + 1) };
  const thread = profile.cells ? session.choices.thread : null;
  const open = () => session.choose({ view: "timeline", range, thread, place, span });
  if (isCertain) return button("Slowest call", open);
  return button("Slowest unmerged call", open, "A slower one may have been merged with others.");
}

/**
 * @param {Context} context
 * @param {Measure} measure
 * @param {PlaceRow} row
 * @param {Latencies | null} latencies Those of the measure's scope, if they can be known.
 * @param {Cuts | undefined} cuts
 */
export function functionDetails(context, measure, { place, total }, latencies, cuts) {
  const { session } = context;
  const { places, recording } = session;
  const { profile, column } = measure;
  const weights = weightsOf(profile, session.scopeOf(profile));
  const [callers, callees] = neighbours(profile, weights, column, place).map((rows) =>
    rows.map((row) => ({
      label: `${row.place === place ? "↻ " : ""}${places.shortName(row.place)}`,
      hint: places.name(row.place),
      calls: profile.kind === "calls" ? row.count : undefined,
      total: row.total,
      open: () => session.choose({ place: row.place, search: "" }),
    })),
  );
  const lines = linesOfFunction(session, measure, place).map(([line, weight]) => ({
    label: places.source(line),
    hint: recording.paths[places.file[line]],
    total: weight,
    open: () => openSource(session, line, measure),
  }));
  const whole = profile.kind === "calls" ? wholeLatencies(recording)(place) : undefined;
  const latency = latencies ? latencies(place) : whole;
  const scope = latencies ? (recording.isComparison ? ", after" : "") : ", in the whole page";
  const source = openFunction(session, measure, place);
  return [
    element("h2", { className: "code", title: places.name(place) }, places.shortName(place)),
    element("p", "muted", places.location(place)),
    element(
      "p",
      "actions",
      whole && slowestButton(context, measure, place, whole),
      source && button("Source", source),
    ),
    cuts && element("p", "scope", cutText(cuts)),
    profile.kind === "samples" &&
      places.isInlined(place) &&
      element(
        "p",
        "muted",
        "Its own samples are in the Self of the functions that it is inlined in.",
      ),
    latency && histogram(latency, `Duration${scope}`),
    whole && whole.max > whole.min && slowCalls(session, place),
    partList(session, measure, "Lines", lines, total),
    partList(session, measure, "Callers", callers, total),
    partList(session, measure, "Callees", callees, total),
    hottestInstructions(session, measure, place),
  ];
}
