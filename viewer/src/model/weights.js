/** @import { Range, Scope } from "./session.js" */
/** @import { Cells, Profile, Tree, Weights } from "./shape.js" */

/** @typedef {Weights & {finest: Weights}} Weighing Those of `nodes`, and of the finest tree. */

/** @type {WeakMap<Profile | Weights, {key: string, weighing: Weighing}>} */
const latest = new WeakMap();

/** @param {Profile} profile */
export function finestTree({ lines, nodes }) {
  return lines ?? nodes;
}

/**
 * A call or a wait counts in every range that has some of it. A cell of a call that is under way
 * as the range begins shows that its callers are too.
 * @param {Profile} profile
 * @param {Cells} cells
 * @param {number[]} crossing The cells that began before the range.
 * @param {Float64Array} count
 */
function countThoseUnderWay(profile, cells, crossing, count) {
  const { parent } = finestTree(profile);
  const counted = new Set();
  for (const cell of crossing) {
    let node = cells.node[cell];
    if (isExact(profile, cells, cell)) count[node]++;
    while (profile.kind === "calls" && parent[node]) {
      node = parent[node];
      const key = cells.thread[cell] * parent.length + node;
      if (!counted.has(key)) count[node]++;
      counted.add(key);
    }
  }
}

/**
 * Whether a cell is one stretch of time, rather than several that were joined.
 * @param {Profile} profile
 * @param {Cells} cells
 * @param {number} cell
 */
function isExact({ resolution, unit }, { count, length, value }, cell) {
  return !resolution || (unit === "ns" && count[cell] <= 1 && length[cell] === value[cell]);
}

/**
 * @param {Profile} profile
 * @param {Cells} cells
 * @param {Scope} scope
 * @returns {Weights}
 */
function sumCells(profile, cells, { range, threads }) {
  const count = new Float64Array(profile.own.count.length);
  const value = new Float64Array(count.length);
  const from = range?.start ?? 0;
  const to = range?.end ?? Number.POSITIVE_INFINITY;
  const crossing = [];
  for (let i = 0; i < cells.start.length; i++) {
    const start = cells.start[i];
    const length = cells.length[i];
    if (start > to || start + length < from || (threads && !threads[cells.thread[i]])) continue;
    const inside = Math.min(start + length, to) - Math.max(start, from);
    const node = cells.node[i];
    if (start < from) crossing.push(i);
    if (inside === length || !isExact(profile, cells, i)) {
      const share = inside === length ? 1 : inside / length;
      count[node] += cells.count[i] * share;
      value[node] += cells.value[i] * share;
    } else {
      count[node] += start < from ? 0 : cells.count[i];
      value[node] += inside;
    }
  }
  countThoseUnderWay(profile, cells, crossing, count);
  return { count, value };
}

/**
 * @param {Profile} profile
 * @param {Weights} finest
 * @returns {Weighing}
 */
function joinLines({ lines, nodes }, finest) {
  if (!lines) return { ...finest, finest };
  const [count, value] = [finest.count, finest.value].map((weights) => {
    const joined = new Float64Array(nodes.parent.length);
    for (let line = 0; line < weights.length; line++) joined[lines.node[line]] += weights[line];
    return joined;
  });
  return { count, value, finest };
}

/**
 * @param {Profile | Weights} owner
 * @param {string} key
 * @param {() => Weighing} weigh
 */
function remembered(owner, key, weigh) {
  let known = latest.get(owner);
  if (known?.key !== key) known = { key, weighing: weigh() };
  latest.set(owner, known);
  return known.weighing;
}

/**
 * Each node's own weight within a scope.
 * @param {Profile} profile
 * @param {Scope} scope
 */
export function weightsOf(profile, scope) {
  const { cells, own } = profile;
  return remembered(profile, JSON.stringify([scope.range, scope.thread]), () =>
    joinLines(
      profile,
      cells && (scope.range || scope.threads) ? sumCells(profile, cells, scope) : own,
    ),
  );
}

/**
 * The same in the older side of a comparison.
 * @param {Profile} profile
 */
export function baselineOf(profile) {
  const { baseline } = profile;
  return baseline && remembered(baseline, "", () => joinLines(profile, baseline));
}

/**
 * Each node's weight with that of all below it.
 * @param {Tree} tree
 * @param {Float64Array} own
 */
export function inclusive({ parent }, own) {
  const totals = own.slice();
  for (let node = totals.length - 1; node > 0; node--) totals[parent[node]] += totals[node];
  return totals;
}

/**
 * The weight of the stacks that pass through any matching place.
 * @param {Tree} tree
 * @param {Float64Array} own
 * @param {boolean[]} matches
 */
export function matchingWeight({ parent, place }, own, matches) {
  const inside = new Uint8Array(own.length);
  let sum = 0;
  for (let node = 1; node < own.length; node++) {
    inside[node] = Number(inside[parent[node]] || matches[place[node]]);
    if (inside[node]) sum += own[node];
  }
  return sum;
}

/**
 * How a profile's first measure is spread over `steps` equal parts of the recording. Time spent
 * in calls is the same at every moment, so for those it is how many were made.
 * @param {Profile} profile
 * @param {Scope} scope
 * @param {Range} whole
 * @param {number} steps
 */
export function activityOf({ cells, kind }, { threads }, whole, steps) {
  const activity = new Float64Array(steps);
  if (!cells) return activity;
  const weights =
    kind === "calls" || kind === "events" || kind === "lines" ? cells.count : cells.value;
  const scale = (steps - 1e-6) / (whole.end - whole.start);
  for (let i = 0; i < cells.start.length; i++) {
    if (threads && !threads[cells.thread[i]]) continue;
    const start = cells.start[i] - whole.start;
    const first = Math.floor(start * scale);
    const last = kind === "calls" ? first : Math.floor((start + cells.length[i]) * scale);
    for (let step = first; step <= last; step++) activity[step] += weights[i] / (last - first + 1);
  }
  return activity;
}
