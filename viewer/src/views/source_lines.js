import { lookOfChange } from "../ui/columns.js";
import { element } from "../ui/dom.js";
import { amount, change, exact } from "../ui/format.js";

/** @import { LineRow, SourceFile } from "../model/lines.js" */
/** @import { Measure, Session } from "../model/session.js" */
/** @import { Content } from "../ui/listing.js" */

/** Generated code can have lines of megabytes. */
const LONGEST_LINE = 2000;

/**
 * The titles of the columns before a line's number.
 * @param {Measure} measure
 */
export function columnTitles({ profile }) {
  const own = profile.kind === "lines" ? "Times" : "Self";
  if (profile.baseline) return [own, "Change"];
  return profile.kind === "lines" ? [own] : [own, "Total"];
}

/**
 * @param {Session} session
 * @param {Measure} measure
 * @param {LineRow | undefined} row
 */
function figuresOf(session, measure, row) {
  const { profile, unit } = measure;
  if (!row) return columnTitles(measure).map(() => element("span"));
  const mark = row.isApproximate || row.unarmed ? "~" : session.markOf(profile);
  /** @type {(value: number, look: string) => HTMLElement} */
  const figure = (value, look) =>
    element(
      "span",
      { className: look, title: mark + exact(value, unit) },
      value || profile.kind === "lines" ? mark + amount(value, unit) : "",
    );
  const own = figure(row.self, "weight");
  if (row.unarmed)
    own.title = `${row.self ? "A copy of it" : "It"} could not be armed: ${row.unarmed}`;
  if (row.unarmed && !row.self) own.textContent = "not armed";
  if (!profile.baseline)
    return profile.kind === "lines" ? [own] : [own, figure(row.total, "total")];
  const difference = row.unarmed ? 0 : row.self - row.before;
  const look = { className: lookOfChange(difference), title: `Before: ${exact(row.before, unit)}` };
  return [own, element("span", look, difference ? change(difference, unit) : "")];
}

/**
 * A line's text, with what the search finds in it marked.
 * @param {string} text
 * @param {RegExp | null} pattern
 */
function marked(text, pattern) {
  const shown = text.length > LONGEST_LINE ? `${text.slice(0, LONGEST_LINE)}…` : text;
  const parts = [];
  let next = 0;
  for (const { 0: found, index } of pattern
    ? shown.matchAll(new RegExp(pattern, `${pattern.flags}g`))
    : []) {
    if (found) parts.push(shown.slice(next, index), element("mark", {}, found));
    next = found ? index + found.length : next;
  }
  return element("span", "text", ...parts, shown.slice(next));
}

/**
 * @param {Session} session
 * @param {Measure} measure
 * @param {SourceFile} file
 * @param {string[] | undefined} texts Without them, only the lines that have figures are listed.
 * @param {number[]} found The lines that the search finds.
 * @returns {Content}
 */
export function contentOf(session, measure, file, texts, found) {
  const { lines } = file;
  const beyond = [...lines.keys()]
    .filter((line) => line > (texts?.length ?? 0))
    .sort((a, b) => a - b);
  const hottest = [...lines.values()].reduce((most, { self }) => Math.max(most, self), 1);
  /** @param {LineRow | undefined} row */
  const heatOf = (row) => Math.sqrt((row?.self ?? 0) / hottest);
  const silent = new Set(file.silent);
  /** @type {Content["marks"]} */
  const marks = [];
  for (const [line, row] of lines)
    if (row.self) marks.push([line, "heat", 0.25 + 0.75 * heatOf(row)]);
  for (const line of silent) marks.push([line, "silent", 1]);
  for (const line of found) marks.push([line, "match", 1]);
  return {
    numbers: [...Array.from(texts ?? [], (_, index) => index + 1), ...beyond],
    marks,
    make(line) {
      const row = lines.get(line);
      const looks = ["line", silent.has(line) && "unreached", row?.unarmed && "unarmed"];
      const made = element(
        "div",
        {
          className: looks.filter(Boolean).join(" "),
          ariaCurrent: line === session.choices.line ? "true" : null,
        },
        ...figuresOf(session, measure, row),
        element("span", "muted", String(line)),
        marked(texts?.[line - 1] ?? "", session.pattern),
      );
      made.dataset.line = String(line);
      made.style.setProperty("--strength", String(heatOf(row)));
      return made;
    },
  };
}
