import { linksOf } from "./tree.js";
import { inclusive } from "./weights.js";

/** @import { Profile } from "./shape.js" */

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
 * @property {Profile} profile
 * @property {Float64Array} own
 * @property {Float64Array} counts
 * @property {Float64Array | undefined} baseline
 */

/**
 * Callers above callees.
 * @param {FrameSource} source
 */
export function topDown({ profile, own, counts, baseline }) {
  const { firstChild, nextSibling } = linksOf(profile);
  const totals = inclusive(profile, own);
  const baselines = baseline && inclusive(profile, baseline);
  // A frame's calls are those of its own function; its samples are all that it is wide for.
  const shownCounts = profile.kind === "calls" ? counts : inclusive(profile, counts);
  /** @type {(node: number) => Frame} */
  const frameOf = (node) => {
    const frame = new Frame(profile.nodes.place[node], () => {
      const children = [];
      for (let child = firstChild[node]; child; child = nextSibling[child])
        children.push(frameOf(child));
      return children;
    });
    frame.total = totals[node];
    frame.self = own[node];
    frame.count = shownCounts[node];
    frame.baseline = baselines?.[node] ?? 0;
    return frame;
  };
  return frameOf(0);
}

/**
 * The functions that do the work first, with their callers below them.
 * @param {FrameSource} source
 */
export function bottomUp({ profile, own, counts, baseline }) {
  const { parent, place } = profile.nodes;
  /**
   * Each origin is a node with a weight of its own; `reached` is how far up from it we are.
   * @type {(origins: number[], reached: number[]) => Frame[]}
   */
  const group = (origins, reached) => {
    /** @type {Map<number, [number[], number[]]>} */
    const groups = new Map();
    reached.forEach((node, i) => {
      if (!node) return;
      const members = groups.get(place[node]) ?? [[], []];
      groups.set(place[node], members);
      members[0].push(origins[i]);
      members[1].push(parent[node]);
    });
    return [...groups].map(([shared, members]) => frameOf(shared, ...members));
  };
  /** @type {(shared: number, origins: number[], next: number[]) => Frame} */
  const frameOf = (shared, origins, next) => {
    const frame = new Frame(shared, () => group(origins, next));
    for (const origin of origins) {
      frame.total += own[origin];
      frame.count += counts[origin];
      frame.baseline += baseline?.[origin] ?? 0;
    }
    return frame;
  };
  const origins = [...own.keys()].filter((node) => own[node] || counts[node] || baseline?.[node]);
  return frameOf(0, origins, origins);
}
