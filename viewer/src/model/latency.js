import { Lane } from "./shape.js";

/** @import { Session } from "./session.js" */
/** @import { Latency, Recording } from "./shape.js" */
/** @import { Spans } from "./spans.js" */

/**
 * @param {number} place
 * @param {number[]} durations
 * @returns {Latency}
 */
function latencyOf(place, durations) {
  const sorted = Float64Array.from(durations).sort();
  /** @type {Latency["buckets"]} */
  const buckets = [];
  for (const length of sorted) {
    const last = buckets.at(-1);
    const low = length && 2 ** Math.floor(Math.log2(length));
    if (last?.[0] === low) last[1]++;
    else buckets.push([low, 1]);
  }
  /** @param {number} share */
  const quantile = (share) => sorted[Math.ceil(share * sorted.length) - 1];
  return {
    place,
    min: sorted[0],
    p50: quantile(0.5),
    p99: quantile(0.99),
    max: quantile(1),
    buckets,
  };
}

/** @param {Recording} recording */
function wholeLatencies({ latencies, buckets }) {
  /** @type {Map<number, Latency>} */
  const byPlace = new Map();
  let next = 0;
  for (const [row, place] of latencies.place.entries()) {
    /** @type {Latency["buckets"]} */
    const own = [];
    for (; own.length < latencies.size[row]; next++)
      own.push([buckets.low[next], buckets.count[next]]);
    const { min, p50, p99, max } = latencies;
    byPlace.set(place, {
      place,
      min: min[row],
      p50: p50[row],
      p99: p99[row],
      max: max[row],
      buckets: own,
    });
  }
  return byPlace;
}

/**
 * Visits the calls that start in the chosen range and thread.
 * @param {Session} session
 * @param {Spans} spans
 * @param {(span: number) => void} visit
 */
function eachCall({ choices, whole }, spans, visit) {
  const { start, end } = choices.range ?? whole;
  for (const row of spans.rows) {
    if (row.lane !== Lane.calls || (choices.thread ?? row.thread) !== row.thread) continue;
    for (let span = spans.seek(row, start); span < row.end && spans.start[span] <= end; span++)
      if (spans.start[span] >= start) visit(span);
  }
}

/**
 * The durations of each function's calls. They follow the chosen range and thread only while the
 * timeline holds every call, which `narrowed` tells.
 * @param {Session} session
 * @param {Spans} spans
 */
export function latenciesOf(session, spans) {
  if (!session.narrowed || spans.resolution)
    return { narrowed: false, byPlace: wholeLatencies(session.recording) };
  /** @type {Map<number, number[]>} */
  const durations = new Map();
  eachCall(session, spans, (span) => {
    const lengths = durations.get(spans.place[span]) ?? [];
    durations.set(spans.place[span], lengths);
    lengths.push(spans.length[span]);
  });
  const latencies = [...durations].map(([place, lengths]) => latencyOf(place, lengths));
  return { narrowed: true, byPlace: new Map(latencies.map((latency) => [latency.place, latency])) };
}

/**
 * When a function's longest call was, among those that the timeline has not merged.
 * @param {Session} session
 * @param {Spans} spans
 * @param {number} place
 */
export function slowestCall(session, spans, place) {
  let slowest = -1;
  eachCall(session, spans, (span) => {
    const longer = spans.length[span] > (slowest < 0 ? 0 : spans.length[slowest]);
    if (spans.place[span] === place && spans.count[span] === 1 && longer) slowest = span;
  });
  return slowest < 0 ? null : { start: spans.start[slowest], end: spans.end(slowest) };
}
