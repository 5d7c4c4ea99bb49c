/** @import { Choices, Range } from "./session.js" */
/** @import { Cells, Profile } from "./shape.js" */

/** @typedef {{count: Float64Array, value: Float64Array}} Weights Each node's own. */

/** @type {WeakMap<Profile, {key: string, weights: Weights}>} */
const latest = new WeakMap();

/**
 * @param {Cells} cells
 * @param {number} nodeCount
 * @param {Choices} choices
 * @returns {Weights}
 */
function sumCells(cells, nodeCount, { range, thread }) {
  const count = new Float64Array(nodeCount);
  const value = new Float64Array(nodeCount);
  const from = range?.start ?? 0;
  const to = range?.end ?? Number.POSITIVE_INFINITY;
  for (let i = 0; i < cells.start.length; i++) {
    const start = cells.start[i];
    const length = cells.length[i];
    if (start > to || start + length < from) continue;
    if (thread !== null && cells.thread[i] !== thread) continue;
    const inside = Math.min(start + length, to) - Math.max(start, from);
    if (start >= from) count[cells.node[i]] += cells.count[i];
    value[cells.node[i]] += length ? (cells.value[i] * inside) / length : cells.value[i];
  }
  return { count, value };
}

/**
 * A profile's weights within the chosen range and thread.
 * @param {Profile} profile
 * @param {Choices} choices
 * @returns {Weights}
 */
export function weightsOf(profile, choices) {
  if (!profile.cells || (!choices.range && choices.thread === null)) return profile.nodes;
  const key = JSON.stringify([choices.range, choices.thread]);
  let known = latest.get(profile);
  if (known?.key !== key) {
    known = { key, weights: sumCells(profile.cells, profile.nodes.parent.length, choices) };
    latest.set(profile, known);
  }
  return known.weights;
}

/**
 * Each node's weight with that of all below it.
 * @param {Profile} profile
 * @param {Float64Array} own
 */
export function inclusive({ nodes }, own) {
  const totals = own.slice();
  for (let node = totals.length - 1; node > 0; node--) totals[nodes.parent[node]] += totals[node];
  return totals;
}

/**
 * The weight of the stacks that pass through any matching place.
 * @param {Profile} profile
 * @param {Float64Array} own
 * @param {boolean[]} matches
 */
export function matchingWeight({ nodes }, own, matches) {
  const inside = new Uint8Array(own.length);
  let sum = 0;
  for (let node = 1; node < own.length; node++) {
    inside[node] = Number(inside[nodes.parent[node]] || matches[nodes.place[node]]);
    if (inside[node]) sum += own[node];
  }
  return sum;
}

/**
 * How a profile's first measure is spread over `steps` equal parts of the recording. Time spent
 * in calls is the same at every moment, so for those it is how many were made.
 * @param {Profile} profile
 * @param {number | null} thread
 * @param {Range} whole
 * @param {number} steps
 */
export function activityOf({ cells, kind }, thread, whole, steps) {
  const activity = new Float64Array(steps);
  if (!cells) return activity;
  const weights = kind === "calls" || kind === "events" ? cells.count : cells.value;
  const scale = (steps - 1e-6) / (whole.end - whole.start);
  for (let i = 0; i < cells.start.length; i++) {
    if (thread !== null && cells.thread[i] !== thread) continue;
    const start = cells.start[i] - whole.start;
    const first = Math.floor(start * scale);
    const last = kind === "calls" ? first : Math.floor((start + cells.length[i]) * scale);
    for (let step = first; step <= last; step++) activity[step] += weights[i] / (last - first + 1);
  }
  return activity;
}
