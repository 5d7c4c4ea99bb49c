import { NodeFlag } from "./shape.js";
import { inclusive } from "./weights.js";

/** @import { Profile, Tree, Weights } from "./shape.js" */

/**
 * @typedef {object} PlaceRow
 * @property {number} place
 * @property {number} count Its calls, or how many things make up its `self`.
 * @property {number} self
 * @property {number} total Recursion counts once.
 */

/** @type {WeakMap<Tree, {firstChild: Uint32Array, nextSibling: Uint32Array}>} */
const knownLinks = new WeakMap();

/** @param {Tree} tree */
export function linksOf(tree) {
  let links = knownLinks.get(tree);
  if (links) return links;
  const { parent } = tree;
  links = {
    firstChild: new Uint32Array(parent.length),
    nextSibling: new Uint32Array(parent.length),
  };
  for (let node = parent.length - 1; node > 0; node--) {
    links.nextSibling[node] = links.firstChild[parent[node]];
    links.firstChild[parent[node]] = node;
  }
  knownLinks.set(tree, links);
  return links;
}

/**
 * @param {Map<number, PlaceRow>} rows
 * @param {number} place
 */
export function rowFor(rows, place) {
  let row = rows.get(place);
  if (!row) {
    row = { place, count: 0, self: 0, total: 0 };
    rows.set(place, row);
  }
  return row;
}

/**
 * Own weights, with those that nodes pass on given to their parents.
 * @param {Tree} tree
 * @param {Float64Array} own
 */
function passedOn({ parent, flags }, own) {
  const kept = own.slice();
  for (let node = kept.length - 1; node > 0; node--) {
    if (!(flags[node] & NodeFlag.passesOn && parent[node])) continue;
    kept[parent[node]] += kept[node];
    kept[node] = 0;
  }
  return kept;
}

/**
 * A row for each place of a tree that has any weight.
 * @param {Tree} tree
 * @param {Weights} weights
 * @param {"count" | "value"} column
 * @param {boolean} passesOn
 */
export function placeRows(tree, weights, column, passesOn = true) {
  const totals = inclusive(tree, weights[column]);
  const [own, counts] = [weights[column], weights.count].map((each) =>
    passesOn ? passedOn(tree, each) : each,
  );
  /** @type {Map<number, PlaceRow>} */
  const rows = new Map();
  for (let node = 1; node < own.length; node++) {
    if (!totals[node] && !counts[node]) continue;
    const row = rowFor(rows, tree.place[node]);
    row.count += counts[node];
    row.self += own[node];
    if (tree.flags[node] & NodeFlag.outermost) row.total += totals[node];
  }
  return rows;
}

/**
 * Who calls a function and whom it calls, heaviest first. In recursion the parts overlap.
 * @param {Profile} profile
 * @param {Weights} weights
 * @param {"count" | "value"} column
 * @param {number} place
 */
export function neighbours({ nodes }, weights, column, place) {
  const totals = inclusive(nodes, weights[column]);
  /** @type {Map<number, PlaceRow>[]} */
  const [callers, callees] = [new Map(), new Map()];
  /** @type {(row: PlaceRow, node: number) => void} */
  const add = (row, node) => {
    row.count += weights.count[node];
    if (nodes.flags[node] & NodeFlag.outermostPair) row.total += totals[node];
  };
  for (let node = 1; node < totals.length; node++) {
    const parent = nodes.parent[node];
    if (!parent || (!totals[node] && !weights.count[node])) continue;
    if (nodes.place[node] === place) add(rowFor(callers, nodes.place[parent]), node);
    if (nodes.place[parent] === place) add(rowFor(callees, nodes.place[node]), node);
  }
  return [callers, callees].map((rows) => [...rows.values()].sort((a, b) => b.total - a.total));
}
