import { MIXED_PLACE } from "./places.js";
import { holdsCalls } from "./shape.js";
import { weightsOf } from "./weights.js";

/** @import { Range, Session } from "./session.js" */
/** @import { Row, Spans } from "./spans.js" */

/**
 * The moment that a search such as 3744.090578 names, as `sonde trace` prints times; or null.
 * @param {Session} session
 * @returns {Range | null}
 */
function momentOf({ choices, recording }) {
  const [, seconds, digits] = /^(\d+)\.(\d{6,9}):?$/.exec(choices.search.trim()) ?? [];
  if (!seconds) return null;
  const rest = Number(digits.padEnd(9, "0")) - recording.originRest;
  const start = (Number(seconds) - recording.originSeconds) * 1e9 + rest;
  return { start, end: start + 10 ** (9 - digits.length) };
}

/**
 * @param {Session} session
 * @param {Spans} spans
 * @returns {(span: number) => boolean}
 */
function testOf(session, spans) {
  const { matches, pattern, recording } = session;
  const { parent, place } = recording.stacks;
  const inStack = new Uint8Array(parent.length);
  for (let node = 1; node < parent.length; node++)
    inStack[node] = Number(inStack[parent[node]] || matches?.[place[node]]);
  const moment = momentOf(session);
  /** @param {number} time */
  const isThen = (time) => moment !== null && time >= moment.start && time < moment.end;
  return (span) => {
    if (spans.place[span] !== MIXED_PLACE && matches?.[spans.place[span]]) return true;
    if (spans.count[span] > 1)
      return moment !== null && spans.distance(span, moment.start) < moment.end - moment.start;
    if (inStack[spans.stack[span]] || isThen(spans.start[span]) || isThen(spans.end(span)))
      return true;
    const label = spans.label(span);
    return Boolean(label && pattern?.test(label));
  };
}

/** What a search finds on the timeline, within the chosen range and thread. */
export class SpanSearch {
  /** @type {Map<Row, number[]>} */
  byRow = new Map();
  /** @type {number[]} In the order of time, with the merged spans that hold only matches. */
  all = [];
  /** How many calls and events were found one by one. */
  single = 0;
  /** How many more are known to be inside merged spans. */
  merged = 0;
  /** How many merged calls and events may hide more, as their names or values are gone. */
  unsearched = 0;

  /**
   * @param {Session} session
   * @param {Spans} spans
   */
  constructor(session, spans) {
    const { range, threads } = session.scopeOf();
    const { start, end } = range ?? session.whole;
    const test = testOf(session, spans);
    const namesMatch = session.matches?.includes(true);
    const calls = session.recording.profiles.find(({ kind, cells }) => kind === "calls" && cells);
    let [callsFound, hasMixedCalls] = [0, false];
    this.isFound = new Uint8Array(spans.start.length);
    for (const row of spans.rows) {
      if (threads && !threads[row.thread]) continue;
      const found = [];
      for (let span = spans.seek(row, start); span < row.end && spans.start[span] <= end; span++) {
        const count = spans.count[span];
        if (test(span)) {
          found.push(span);
          this.isFound[span] = 1;
          if (count === 1) this.single++;
          else if (namesMatch) this.merged += count;
          else this.unsearched += count;
          if (holdsCalls(row)) callsFound += count;
        } else if (count > 1 && (!namesMatch || spans.place[span] === MIXED_PLACE)) {
          if (namesMatch && calls && holdsCalls(row)) hasMixedCalls = true;
          else this.unsearched += count;
        }
      }
      if (found.length) this.byRow.set(row, found);
    }
    // A span of several functions does not say which, but the profile has counted every call.
    if (calls && hasMixedCalls) {
      const { count } = weightsOf(calls, session.scopeOf(calls));
      const isMatch = (/** @type {number} */ node) => session.matches?.[calls.nodes.place[node]];
      const all = count.reduce((sum, each, node) => sum + (isMatch(node) ? each : 0), 0);
      this.merged += Math.max(Math.round(all) - callsFound, 0);
    }
    this.all = [...this.byRow.values()].flat();
    this.all.sort((a, b) => spans.start[a] - spans.start[b] || a - b);
  }
}
