import { NodeFlag } from "./shape.js";
import { linksOf, placeRows } from "./tree.js";
import { baselineOf, finestTree, inclusive, weightsOf } from "./weights.js";

/** @import { Measure, Session } from "./session.js" */
/** @import { Tree, Weights } from "./shape.js" */

/**
 * @typedef {object} LineRow
 * @property {number} self
 * @property {number} total With all that was called from it.
 * @property {number} before Its `self` in the older side of a comparison.
 * @property {boolean} isApproximate
 * @property {string} unarmed Why it, or a copy of it, could not be probed; or empty.
 *
 * @typedef {object} SourceFile
 * @property {number} path
 * @property {Map<number, LineRow>} lines
 * @property {number} self
 * @property {number} total That of its heaviest line.
 * @property {number[]} silent The lines that were probed and had no events, in order.
 */

/**
 * The rows of the finest tree. A sample belongs to its own line even if that is inlined, and an
 * allocation to the line of the program that asked for it.
 * @param {Measure} measure
 * @param {Weights} weights
 */
export function finestRows({ profile, column }, weights) {
  return placeRows(finestTree(profile), weights, column, profile.kind === "heap");
}

/**
 * Whether a place of the measure's tree stands for one line, rather than for a whole function. A
 * function that was timed is shown at its first line.
 * @param {Session} session
 * @param {Measure} measure
 * @param {number} place
 */
function isOnLine({ places }, { profile }, place) {
  return places.hasLine(place) && (profile.kind === "calls" || places.functionOf(place) !== place);
}

/**
 * @param {Session} session
 * @param {Measure} measure
 */
export function hasLines(session, measure) {
  const isUnarmed = measure.profile.kind === "lines" && session.recording.unarmed.line.length > 0;
  return (
    isUnarmed ||
    finestTree(measure.profile).place.some((place) => isOnLine(session, measure, place))
  );
}

/**
 * The lines of one function, heaviest first.
 * @param {Session} session
 * @param {Measure} measure
 * @param {number} place
 */
export function linesOfFunction(session, measure, place) {
  const { lines } = measure.profile;
  if (!lines) return [];
  const weights = weightsOf(measure.profile, session.scopeOf(measure.profile)).finest;
  const totals = inclusive(lines, weights[measure.column]);
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (const [node, line] of lines.place.entries()) {
    if (session.places.functionOf(line) !== place || !isOnLine(session, measure, line)) continue;
    if (totals[node] && lines.flags[node] & NodeFlag.outermost)
      sums.set(line, (sums.get(line) ?? 0) + totals[node]);
  }
  return [...sums].sort((a, b) => b[1] - a[1]);
}

/**
 * @param {Map<number, SourceFile>} files
 * @param {number} path
 * @param {number} line
 */
function lineIn(files, path, line) {
  const file = files.get(path) ?? { path, lines: new Map(), self: 0, total: 0, silent: [] };
  files.set(path, file);
  const row = file.lines.get(line) ?? {
    self: 0,
    total: 0,
    before: 0,
    isApproximate: false,
    unarmed: "",
  };
  file.lines.set(line, row);
  return row;
}

/**
 * A line can be on a path several times over, as when it holds a template that calls itself with
 * other arguments. Only the outermost counts.
 * @param {Tree} tree
 * @param {Float64Array} own
 * @param {Map<number, LineRow>} byPlace
 */
function addTotals(tree, own, byPlace) {
  const totals = inclusive(tree, own);
  const { firstChild, nextSibling } = linksOf(tree);
  /** @type {Set<LineRow>} */
  const open = new Set();
  /** @type {(number | LineRow)[]} Nodes to enter, and lines to leave. */
  const work = [0];
  for (let next = work.pop(); next !== undefined; next = work.pop()) {
    if (typeof next !== "number") {
      open.delete(next);
      continue;
    }
    const line = byPlace.get(tree.place[next]);
    if (line && !open.has(line)) {
      line.total += totals[next];
      open.add(line);
      work.push(line);
    }
    for (let child = firstChild[next]; child; child = nextSibling[child])
      if (totals[child]) work.push(child);
  }
}

/**
 * A probed line that never ran is news, and so is one that could not be probed.
 * @param {Session} session
 * @param {Measure} measure
 * @param {Map<number, SourceFile>} files
 */
function addProbedLines({ places, recording }, { profile }, files) {
  for (const place of finestTree(profile).place)
    if (places.hasLine(place))
      lineIn(files, places.file[place], places.line[place]).isApproximate ||=
        places.isApproximate(place);
  const { file, line, reason } = recording.unarmed;
  for (const [i, path] of file.entries())
    lineIn(files, path, line[i]).unarmed = recording.reasons[reason[i]];
  for (const each of files.values())
    each.silent = [...each.lines]
      .filter(([, row]) => !row.self && !row.unarmed)
      .map(([number]) => number)
      .sort((a, b) => a - b);
}

/**
 * The files that a measure has lines in, within the chosen range and thread.
 * @param {Session} session
 * @param {Measure} measure
 */
export function filesOf(session, measure) {
  const { places } = session;
  const { profile } = measure;
  /** @type {Map<number, SourceFile>} */
  const files = new Map();
  /** @param {Weights | undefined} weights */
  const rowsOf = (weights) =>
    [...(weights ? finestRows(measure, weights).values() : [])]
      .filter(({ place }) => isOnLine(session, measure, place))
      .map(
        (row) =>
          /** @type {const} */ ([
            lineIn(files, places.file[row.place], places.line[row.place]),
            row,
          ]),
      );
  const { finest } = weightsOf(profile, session.scopeOf(profile));
  /** @type {Map<number, LineRow>} */
  const byPlace = new Map();
  for (const [line, row] of rowsOf(finest)) {
    byPlace.set(row.place, line);
    line.self += row.self;
  }
  addTotals(finestTree(profile), finest[measure.column], byPlace);
  for (const [line, row] of rowsOf(baselineOf(profile)?.finest)) line.before += row.self;
  if (profile.kind === "lines") addProbedLines(session, measure, files);
  for (const file of files.values()) {
    for (const { self, total } of file.lines.values()) {
      file.self += self;
      file.total = Math.max(file.total, total);
    }
  }
  return [...files.values()];
}
