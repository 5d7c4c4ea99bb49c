import { measuresOf } from "../model/session.js";
import { weightsOf } from "../model/weights.js";
import { button, element, fill, menu } from "../ui/dom.js";
import { amount, capitalized } from "../ui/format.js";
import { Table } from "../ui/table.js";

/** @import { Measure, Session } from "../model/session.js" */
/** @import { Context, View } from "./view.js" */

/** @typedef {{path: number, total: number, lines: Map<number, number>}} SourceFile */

/** A stretch without counts is folded when it is further than this from any line with one. */
const CONTEXT_LINES = 8;

/**
 * @param {Session} session
 * @param {Measure} measure
 */
function filesOf(session, { profile, column }) {
  /** @type {Map<number, SourceFile>} */
  const files = new Map();
  weightsOf(profile, session.choices)[column].forEach((weight, node) => {
    const [, , path, line] = session.recording.places[profile.nodes.place[node]];
    // A probed line that never ran is news; a line without samples is not.
    if (!path || (!weight && profile.valueName)) return;
    const file = files.get(path) ?? { path, total: 0, lines: new Map() };
    files.set(path, file);
    file.total += weight;
    file.lines.set(line, (file.lines.get(line) ?? 0) + weight);
  });
  return [...files.values()];
}

/**
 * @param {SourceFile} file
 * @param {string[]} texts
 * @param {Measure} measure
 */
function lineMaker({ lines }, texts, { unit }) {
  const hottest = [...lines.values()].reduce((most, weight) => Math.max(most, weight), 1);
  /** @param {number} line */
  return (line) => {
    const weight = lines.get(line);
    const made = element(
      "div",
      weight === 0 ? "line unreached" : "line",
      element("span", "weight", weight === undefined ? "" : amount(weight, unit)),
      element("span", "muted", String(line)),
      element("span", {}, texts[line - 1] ?? ""),
    );
    made.dataset.line = String(line);
    made.style.setProperty("--heat", String(Math.sqrt((weight ?? 0) / hottest)));
    return made;
  };
}

/**
 * @param {Session} session
 * @param {SourceFile} file
 * @param {Measure} measure
 * @param {number} wanted A line that must not be folded away.
 */
function listing(session, file, measure, wanted) {
  const texts = session.recording.sources[file.path]?.split("\n");
  const makeLine = lineMaker(file, texts ?? [], measure);
  const counted = [...file.lines.keys()].sort((a, b) => a - b);
  if (!texts) return counted.map(makeLine);
  /** @type {(first: number, end: number) => HTMLElement[]} */
  const stretch = (first, end) =>
    Array.from({ length: end - first }, (_, i) => makeLine(first + i));
  /** @type {(first: number, end: number) => HTMLElement[]} */
  const fold = (first, end) => {
    if (end - first < CONTEXT_LINES) return stretch(first, end);
    const opened = element("div");
    const open = () => fill(opened, stretch(first, end));
    opened.append(button(`${amount(end - first)} more lines`, open));
    return [opened];
  };
  const parts = [];
  let next = 1;
  for (const line of [...counted, wanted].sort((a, b) => a - b)) {
    const first = Math.max(Math.min(line - CONTEXT_LINES, texts.length), next);
    const end = Math.max(Math.min(line + CONTEXT_LINES, texts.length) + 1, first);
    parts.push(fold(next, first), stretch(first, end));
    if (line > texts.length) parts.push([makeLine(line)]);
    next = end;
  }
  return [...parts.flat(), ...fold(next, texts.length + 1)];
}

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function sourceView({ session }) {
  const { profiles, paths, places } = session.recording;
  const measures = profiles.filter(({ kind }) => kind === "lines").flatMap(measuresOf);
  if (!measures.length) return null;
  let measure = measures[0];
  let [path, followed] = [0, 0];
  const heading = element("span", "summary code");
  const missing = element("span", "warning", "Its text is not in this page");
  const code = element("div", { className: "listing code", tabIndex: 0, ariaLabel: "Source" });

  /** @type {(file: SourceFile | undefined, line?: number) => void} */
  const open = (file, line) => {
    path = file?.path ?? 0;
    heading.textContent = paths[path];
    missing.hidden = !file || path in session.recording.sources;
    if (!file) return fill(code, []);
    const wanted = line || [...file.lines].reduce((a, b) => (b[1] > a[1] ? b : a))[0];
    fill(code, listing(session, file, measure, wanted));
    code.querySelector(`[data-line="${wanted}"]`)?.scrollIntoView({ block: "center" });
  };
  /** @type {Table<SourceFile>} */
  const table = new Table("Files", "Total", (file) => open(file));

  const update = () => {
    const files = filesOf(session, measure);
    const whole = files.reduce((sum, { total }) => sum + total, 0);
    /** @param {SourceFile} file */
    const name = (file) => paths[file.path].replace(/.*\//s, "");
    /** @param {SourceFile} file */
    const text = ({ total }) => amount(total, measure.unit);
    table.show(
      [
        { title: "File", key: name, text: name, style: "name code" },
        { title: "Total", key: ({ total }) => total, text, share: ({ total }) => total / whole },
      ],
      files,
    );
    const [, , file, line] = places[followed === session.choices.place ? 0 : session.choices.place];
    followed = session.choices.place;
    const chosen = table.select((each) => each.path === (file || path));
    open(chosen, chosen?.path === file ? line : 0);
  };

  const names = measures.map(({ name }) => capitalized(name));
  const choice = menu("What is counted", names, (index) => {
    measure = measures[index];
    update();
  });
  const right = element("div", "column", element("div", "tools", choice, heading, missing), code);
  return {
    id: "source",
    title: "Source",
    element: element("div", "split files", table.element, right),
    update,
  };
}
