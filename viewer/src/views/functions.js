import { latenciesOf } from "../model/latency.js";
import { functionRows } from "../model/tree.js";
import { weightsOf } from "../model/weights.js";
import { element, fill } from "../ui/dom.js";
import { amount, capitalized, change, duration } from "../ui/format.js";
import { Table } from "../ui/table.js";
import { functionDetails } from "./function_details.js";

/** @import { Measure, Session } from "../model/session.js" */
/** @import { Latency } from "../model/shape.js" */
/** @import { FunctionRow } from "../model/tree.js" */
/** @import { Column } from "../ui/table.js" */
/** @import { Context, View } from "./view.js" */

/**
 * @param {Session} session
 * @param {Measure} measure
 * @param {number} whole
 * @returns {Column<FunctionRow>[]}
 */
function weightColumns(session, { profile, unit, column }, whole) {
  /** @type {(title: string, key: "self" | "total") => Column<FunctionRow>} */
  const weight = (title, key) => ({
    title,
    key: (row) => row[key],
    text: (row) => amount(row[key], unit),
    share: (row) => row[key] / whole,
  });
  /** @type {(row: FunctionRow) => string} */
  const name = ({ place }) => session.name(place);
  /** @type {(row: FunctionRow) => string} */
  const location = ({ place }) => session.location(place);
  /** @type {Column<FunctionRow>[]} */
  const columns = [
    { title: "Function", key: name, text: name, note: location, style: "name code" },
    weight("Self", "self"),
    weight("Total", "total"),
  ];
  if (column === "value" && profile.countName) {
    const title = capitalized(profile.countName.replace(/.* /, ""));
    columns.push({ title, key: (row) => row.count, text: (row) => amount(row.count) });
  }
  return columns;
}

/**
 * @param {Map<number, Latency>} latencies
 * @returns {Column<FunctionRow>[]}
 */
function latencyColumns(latencies) {
  return /** @type {const} */ (["p50", "p99", "max"]).map((title) => ({
    title,
    key: ({ place }) => latencies.get(place)?.[title] ?? -1,
    text: ({ place }) => {
      const latency = latencies.get(place);
      return latency ? duration(latency[title]) : "";
    },
  }));
}

/**
 * Also adds to `rows` the functions that only the older recording has.
 * @param {Measure} measure
 * @param {Map<number, FunctionRow>} rows
 * @returns {Column<FunctionRow>[]}
 */
function changeColumns({ profile, column, unit }, rows) {
  if (!profile.baseline) return [];
  const before = functionRows(profile, profile.baseline.count, profile.baseline[column]);
  for (const place of before.keys())
    if (!rows.has(place)) rows.set(place, { place, count: 0, self: 0, total: 0 });
  return /** @type {const} */ (["self", "total"]).map((part) => {
    /** @param {FunctionRow} row */
    const key = (row) => row[part] - (before.get(row.place)?.[part] ?? 0);
    return { title: `Δ ${part}`, key, text: (row) => change(key(row), unit) };
  });
}

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function functionsView(context) {
  const { session, spans } = context;
  if (!session.measures.length) return null;
  /** @type {Table<FunctionRow>} */
  const table = new Table("Functions", "Self", ({ place }) => session.choose({ place }));
  const details = element("aside", "details");
  /** @type {ReturnType<typeof latenciesOf> | null} */
  let latencies = null;

  /** @param {Measure} measure */
  const fillTable = (measure) => {
    const weights = weightsOf(measure.profile, session.choices);
    const own = weights[measure.column];
    const rows = functionRows(measure.profile, weights.count, own);
    const whole = own.reduce((sum, weight) => sum + weight, 0);
    const columns = [...weightColumns(session, measure, whole), ...changeColumns(measure, rows)];
    const timed = measure.profile.kind === "calls" && session.recording.latencies.place.length;
    latencies = timed ? latenciesOf(session, spans) : null;
    if (latencies?.narrowed === session.narrowed)
      columns.push(...latencyColumns(latencies.byPlace));
    const found = [...rows.values()].filter(({ place }) => session.matches?.[place] ?? true);
    table.show(columns, found);
  };

  return {
    id: "functions",
    title: "Functions",
    element: element("div", "split", table.element, details),
    measured: true,
    update(changed) {
      const measure = session.choices.measure ?? session.measures[0];
      if (Object.keys(changed).some((choice) => choice !== "place")) fillTable(measure);
      const row = table.select(({ place }) => place === session.choices.place);
      const nothing = element("p", "muted", "Nothing here.");
      fill(details, row ? functionDetails(context, measure, row, latencies) : [nothing]);
    },
  };
}
