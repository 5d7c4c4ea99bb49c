import { linksOf } from "./tree.js";
import { finestTree, inclusive } from "./weights.js";

/** @import { Places } from "./places.js" */
/** @import { Profile } from "./shape.js" */
/** @import { Weighing } from "./weights.js" */

/** A box of a flame graph. Its children are only worked out once it is wide enough to show. */
export class Frame {
  /** @type {Frame | null} */
  parent = null;
  depth = 0;
  /** Where it starts, in the units of `total`. */
  offset = 0;
  total = 0;
  self = 0;
  count = 0;
  /** The total in the older side of a comparison. */
  baseline = 0;
  /** @type {() => [number, number][]} Its lines, as places, with their shares of `total`. */
  lines = () => [];
  /** @type {Frame[] | null} */
  #children = null;
  #expand;

  /**
   * @param {number} place
   * @param {() => Frame[]} expand
   */
  constructor(place, expand) {
    this.place = place;
    this.#expand = expand;
  }

  /** Widest first. */
  get children() {
    if (this.#children) return this.#children;
    const children = this.#expand().filter((child) => child.total > 0);
    children.sort((a, b) => b.total - a.total || a.place - b.place);
    let offset = this.offset;
    for (const child of children) {
      Object.assign(child, { parent: this, depth: this.depth + 1, offset });
      offset += child.total;
    }
    this.#children = children;
    return children;
  }

  /** The places on the way down to it. */
  get path() {
    const places = [];
    for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
      places.push(frame.place);
    return places.reverse();
  }

  /**
   * Goes down as much of a path as exists.
   * @param {number[]} path
   */
  follow(path) {
    let frame = /** @type {Frame} */ (this);
    for (const place of path) {
      const child = frame.children.find((candidate) => candidate.place === place);
      if (!child) break;
      frame = child;
    }
    return frame;
  }
}

/**
 * @typedef {object} FrameSource
 * @property {Places} places
 * @property {Profile} profile
 * @property {"count" | "value"} column
 * @property {Weighing} weights
 * @property {Weighing | null} baseline
 */

/**
 * Adds weights up by line, heaviest first.
 * @param {Places} places
 * @param {[number, number][]} parts
 */
function byLine(places, parts) {
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (const [place, weight] of parts)
    if (weight && places.functionOf(place) !== place)
      sums.set(place, (sums.get(place) ?? 0) + weight);
  return [...sums].sort((a, b) => b[1] - a[1]);
}

/**
 * Callers above callees.
 * @param {FrameSource} source
 */
export function topDown({ places, profile, column, weights, baseline }) {
  const { nodes, lines } = profile;
  const { firstChild, nextSibling } = linksOf(nodes);
  const totals = inclusive(nodes, weights[column]);
  const baselines = baseline && inclusive(nodes, baseline[column]);
  const lineTotals = lines && inclusive(lines, weights.finest[column]);
  // A frame's calls are those of its own function; its samples are all that it is wide for.
  const counts = profile.kind === "calls" ? weights.count : inclusive(nodes, weights.count);
  /** @param {number} node */
  const linesOf = (node) => {
    /** @type {[number, number][]} */
    const parts = [];
    for (let at = 0; lines && lineTotals; at++) {
      at = lines.node.indexOf(node, at);
      if (at < 0) break;
      parts.push([lines.place[at], lineTotals[at]]);
    }
    return byLine(places, parts);
  };
  /** @type {(node: number) => Frame} */
  const frameOf = (node) => {
    const frame = new Frame(nodes.place[node], () => {
      const children = [];
      for (let child = firstChild[node]; child; child = nextSibling[child])
        children.push(frameOf(child));
      return children;
    });
    frame.total = totals[node];
    frame.self = weights[column][node];
    frame.count = counts[node];
    frame.baseline = baselines?.[node] ?? 0;
    frame.lines = () => linesOf(node);
    return frame;
  };
  return frameOf(0);
}

/**
 * The functions that do the work first, with their callers below them.
 * @param {FrameSource} source
 */
export function bottomUp({ places, profile, column, weights, baseline }) {
  const { parent, place } = finestTree(profile);
  const [own, counts, before] = [
    weights.finest[column],
    weights.finest.count,
    baseline?.finest[column],
  ];
  /**
   * Each origin is a node with a weight of its own; `reached` is how far up from it we are.
   * @type {(origins: number[], reached: number[]) => Frame[]}
   */
  const group = (origins, reached) => {
    /** @type {Map<number, [number[], number[]]>} */
    const groups = new Map();
    reached.forEach((node, i) => {
      if (!node) return;
      const shared = places.functionOf(place[node]);
      const members = groups.get(shared) ?? [[], []];
      groups.set(shared, members);
      members[0].push(origins[i]);
      members[1].push(node);
    });
    return [...groups].map(([shared, members]) => frameOf(shared, ...members));
  };
  /** @type {(shared: number, origins: number[], reached: number[]) => Frame} */
  const frameOf = (shared, origins, reached) => {
    const frame = new Frame(shared, () =>
      group(origins, shared ? reached.map((node) => parent[node]) : reached),
    );
    for (const origin of origins) {
      frame.total += own[origin];
      frame.count += counts[origin];
      frame.baseline += before?.[origin] ?? 0;
    }
    if (shared)
      frame.lines = () =>
        byLine(
          places,
          reached.map((node, i) => [place[node], own[origins[i]]]),
        );
    return frame;
  };
  const origins = [...own.keys()].filter((node) => own[node] || counts[node] || before?.[node]);
  return frameOf(0, origins, origins);
}
