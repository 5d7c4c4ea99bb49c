import { inclusive } from "./weights.js";

/** @import { Profile } from "./shape.js" */

/**
 * @typedef {object} Links
 * @property {Uint32Array} firstChild 0 for a leaf.
 * @property {Uint32Array} nextSibling
 * @property {Uint8Array} outermost Whether no node above has the same place.
 *
 * @typedef {object} FunctionRow
 * @property {number} place
 * @property {number} count
 * @property {number} self
 * @property {number} total Recursive calls count once.
 */

/** @type {WeakMap<Profile, Links>} */
const knownLinks = new WeakMap();

/**
 * Walks without recursion, since the traced program may have gone far deeper than we can.
 * @param {Profile} profile
 * @param {Links} links
 */
function markOutermost({ nodes }, { firstChild, nextSibling, outermost }) {
  /** @type {Map<number, number>} */
  const open = new Map();
  for (let node = firstChild[0]; node; ) {
    if (!open.get(nodes.place[node])) {
      open.set(nodes.place[node], node);
      outermost[node] = 1;
    }
    let next = firstChild[node];
    for (; node && !next; node = nodes.parent[node]) {
      if (outermost[node]) open.set(nodes.place[node], 0);
      next = nextSibling[node];
    }
    node = next;
  }
}

/** @param {Profile} profile */
export function linksOf(profile) {
  let links = knownLinks.get(profile);
  if (links) return links;
  const { parent } = profile.nodes;
  links = {
    firstChild: new Uint32Array(parent.length),
    nextSibling: new Uint32Array(parent.length),
    outermost: new Uint8Array(parent.length),
  };
  for (let node = parent.length - 1; node > 0; node--) {
    links.nextSibling[node] = links.firstChild[parent[node]];
    links.firstChild[parent[node]] = node;
  }
  markOutermost(profile, links);
  knownLinks.set(profile, links);
  return links;
}

/**
 * @param {Map<number, FunctionRow>} rows
 * @param {number} place
 */
function rowFor(rows, place) {
  let row = rows.get(place);
  if (!row) {
    row = { place, count: 0, self: 0, total: 0 };
    rows.set(place, row);
  }
  return row;
}

/**
 * @param {Profile} profile
 * @param {Float64Array} counts
 * @param {Float64Array} own
 */
export function functionRows(profile, counts, own) {
  const { outermost } = linksOf(profile);
  const totals = inclusive(profile, own);
  /** @type {Map<number, FunctionRow>} */
  const rows = new Map();
  for (let node = 1; node < own.length; node++) {
    if (!totals[node] && !counts[node]) continue;
    const row = rowFor(rows, profile.nodes.place[node]);
    row.count += counts[node];
    row.self += own[node];
    if (outermost[node]) row.total += totals[node];
  }
  return rows;
}

/**
 * Who calls a function and whom it calls, heaviest first. Under recursion each weight goes to the
 * outermost caller and to the callee of the innermost call, so that neither list passes 100%.
 * @param {Profile} profile
 * @param {Float64Array} counts
 * @param {Float64Array} own
 * @param {number} place
 */
export function neighbours(profile, counts, own, place) {
  const { nodes } = profile;
  const { outermost } = linksOf(profile);
  const totals = inclusive(profile, own);
  /** @type {Map<number, FunctionRow>[]} */
  const [callers, callees] = [new Map(), new Map()];
  const calleeAbove = new Uint32Array(own.length);
  for (let node = 1; node < own.length; node++) {
    if (!totals[node] && !counts[node]) continue;
    const parent = nodes.parent[node];
    if (nodes.place[node] === place && parent) {
      const row = rowFor(callers, nodes.place[parent]);
      row.count += counts[node];
      if (outermost[node]) row.total += totals[node];
    }
    if (nodes.place[parent] === place) {
      calleeAbove[node] = nodes.place[node];
      rowFor(callees, nodes.place[node]).count += counts[node];
    } else {
      calleeAbove[node] = calleeAbove[parent];
    }
    if (calleeAbove[node] && nodes.place[node] !== place)
      rowFor(callees, calleeAbove[node]).total += own[node];
  }
  return [callers, callees].map((rows) => [...rows.values()].sort((a, b) => b.total - a.total));
}
