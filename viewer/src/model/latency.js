import { Cut, holdsCalls } from "./shape.js";

/** @import { Scope, Session } from "./session.js" */
/** @import { Recording } from "./shape.js" */
/** @import { Spans } from "./spans.js" */

/**
 * The durations of one function's calls; each bucket is a power of two, or 0, and a count.
 * @typedef {object} Latency
 * @property {number} min
 * @property {number} p50
 * @property {number} p99
 * @property {number} max
 * @property {[number, number][]} buckets
 *
 * @typedef {(place: number) => Latency | undefined} Latencies
 */

/** A report keeps this many leading bits of each duration: see src/analysis/durations.h. */
const KEPT_BITS = 5;

/** @param {number} ns */
function bitsOf(ns) {
  return ns ? ns.toString(2).length : 0;
}

/**
 * @param {Float64Array} sorted
 * @param {number} percent
 */
function percentile(sorted, percent) {
  const rank = Math.ceil((sorted.length * percent) / 100);
  const ns = sorted[rank - 1];
  if (rank === 1 || rank === sorted.length) return ns;
  const width = 2 ** Math.max(bitsOf(ns) - KEPT_BITS, 0);
  const middle = ns - (ns % width) + Math.floor(width / 2);
  return Math.min(Math.max(middle, sorted[0]), sorted[sorted.length - 1]);
}

/**
 * @param {number[]} durations
 * @returns {Latency}
 */
function latencyOf(durations) {
  const sorted = Float64Array.from(durations).sort();
  /** @type {Latency["buckets"]} */
  const buckets = [];
  for (const ns of sorted) {
    const last = buckets.at(-1);
    if (last && ns < (2 * last[0] || 1)) last[1]++;
    else buckets.push([ns && 2 ** (bitsOf(ns) - 1), 1]);
  }
  const [p50, p99, max] = [50, 99, 100].map((percent) => percentile(sorted, percent));
  return { min: sorted[0], p50, p99, max, buckets };
}

/**
 * @param {Recording} recording
 * @returns {Latencies}
 */
export function wholeLatencies({ latencies, buckets, names }) {
  const rows = new Uint32Array(names.length);
  const firstBuckets = new Uint32Array(latencies.place.length + 1);
  for (const [row, place] of latencies.place.entries()) {
    rows[place] = row + 1;
    firstBuckets[row + 1] = firstBuckets[row] + latencies.size[row];
  }
  return (place) => {
    const row = rows[place] - 1;
    if (row < 0) return undefined;
    const { min, p50, p99, max } = latencies;
    /** @type {Latency["buckets"]} */
    const own = [];
    for (let at = firstBuckets[row]; at < firstBuckets[row + 1]; at++)
      own.push([buckets.low[at], buckets.count[at]]);
    return { min: min[row], p50: p50[row], p99: p99[row], max: max[row], buckets: own };
  };
}

/**
 * Visits the calls that have some part in a scope, with the length of that part.
 * @param {Spans} spans
 * @param {Scope} scope
 * @param {(span: number, inside: number) => void} visit
 */
function eachCall(spans, { range, threads }, visit) {
  const { start, end } = range ?? { start: 0, end: Number.POSITIVE_INFINITY };
  for (const row of spans.rows) {
    if (!holdsCalls(row) || (threads && !threads[row.thread])) continue;
    for (let span = spans.seek(row, start); span < row.end && spans.start[span] <= end; span++)
      visit(span, Math.min(spans.end(span), end) - Math.max(spans.start[span], start));
  }
}

/**
 * The durations of each function's calls in a scope. Null where they cannot be known, as within a
 * part of a timeline that does not hold every call.
 * @param {Session} session
 * @param {Spans} spans
 * @param {Scope} scope
 * @returns {Latencies | null}
 */
export function latenciesOf(session, spans, scope) {
  if (!scope.range && !scope.threads) return wholeLatencies(session.recording);
  if (!spans.holdsEveryCall) return null;
  /** @type {Map<number, number[]>} */
  const durations = new Map();
  eachCall(spans, scope, (span, inside) => {
    const lengths = durations.get(spans.place[span]) ?? [];
    durations.set(spans.place[span], lengths);
    lengths.push(inside);
  });
  const byPlace = new Map([...durations].map(([place, lengths]) => [place, latencyOf(lengths)]));
  return (place) => byPlace.get(place);
}

/**
 * For each function, how many of its calls are timed only in part.
 * @param {Spans} spans
 * @param {Scope} scope
 */
export function cutCalls(spans, scope) {
  /** @type {Map<number, {beganEarlier: number, unfinished: number}>} */
  const byPlace = new Map();
  eachCall(spans, scope, (span) => {
    const cut = spans.count[span] === 1 && spans.cutBy(span, scope.range);
    if (!cut) return;
    const counts = byPlace.get(spans.place[span]) ?? { beganEarlier: 0, unfinished: 0 };
    byPlace.set(spans.place[span], counts);
    counts.beganEarlier += cut & Cut.beganEarlier ? 1 : 0;
    counts.unfinished += cut & Cut.unfinished ? 1 : 0;
  });
  return byPlace;
}

/**
 * A function's longest call among those that the timeline holds, and whether it is certain that no
 * merged call is longer. The slowest of the whole page is never merged.
 * @param {Spans} spans
 * @param {Scope} scope
 * @param {number} place
 * @param {number} longest Of the whole page.
 */
export function slowestCall(spans, scope, place, longest) {
  let [slowest, length] = [-1, -1];
  eachCall(spans, scope, (span, inside) => {
    if (spans.place[span] === place && spans.count[span] === 1 && inside > length)
      [slowest, length] = [span, inside];
  });
  const isCertain = length === longest || (!spans.tooDeep && length >= spans.resolution);
  return slowest < 0 ? null : { span: slowest, isCertain };
}
