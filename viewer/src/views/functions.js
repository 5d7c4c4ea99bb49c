import { cutCalls, latenciesOf } from "../model/latency.js";
import { placeRows, rowFor } from "../model/tree.js";
import { baselineOf, weightsOf } from "../model/weights.js";
import { changes, comparison, figures } from "../ui/columns.js";
import { element, fill } from "../ui/dom.js";
import { amount, capitalized, counted, exact } from "../ui/format.js";
import { Table } from "../ui/table.js";
import { cutText, functionDetails, openFunction } from "./function_details.js";

/** @import { Latencies } from "../model/latency.js" */
/** @import { Measure, Session } from "../model/session.js" */
/** @import { PlaceRow } from "../model/tree.js" */
/** @import { Column } from "../ui/table.js" */
/** @import { Context, View } from "./view.js" */

/** @param {Measure} measure */
function countTitle({ profile, column }) {
  return column === "value" ? capitalized(profile.countName.replace(/.* /, "")) : "";
}

/**
 * @param {Session} session
 * @param {Measure} measure
 * @param {number} whole
 * @returns {Column<PlaceRow>[]}
 */
function weightColumns(session, measure, whole) {
  const { profile, unit } = measure;
  const { places } = session;
  const common = session.markOf(profile);
  /** @param {PlaceRow} row */
  const mark = ({ place }) => (places.isApproximate(place) ? "~" : common);
  /** @type {(key: "self" | "count") => (row: PlaceRow) => number} */
  const own = (key) => (row) =>
    profile.kind === "samples" && places.isInlined(row.place) ? -1 : row[key];
  /** @type {Column<PlaceRow>[]} */
  const columns = [
    { ...figures("Self", own("self"), unit, mark), share: ({ self }) => self / whole },
    { ...figures("Total", ({ total }) => total, unit, mark), share: ({ total }) => total / whole },
  ];
  if (countTitle(measure))
    columns.push({ ...figures(countTitle(measure), own("count"), "", mark), spare: 1 });
  return columns;
}

/**
 * @param {Latencies} latencies
 * @returns {Column<PlaceRow>[]}
 */
function latencyColumns(latencies) {
  return /** @type {const} */ (["p50", "p99", "max"]).map((title, index) => ({
    ...figures(title, (/** @type {PlaceRow} */ { place }) => latencies(place)?.[title] ?? -1, "ns"),
    spare: 4 - index,
  }));
}

/**
 * As in `sonde diff`, a function's own weight leads.
 * @param {Session} session
 * @param {Measure} measure
 * @param {Map<number, PlaceRow>} before
 * @returns {Column<PlaceRow>[]}
 */
function changeColumns(session, measure, before) {
  /** @type {(key: "self" | "total" | "count") => (row: PlaceRow) => number} */
  const old = (key) => (row) => before.get(row.place)?.[key] ?? 0;
  /** @type {(key: "total" | "count") => (row: PlaceRow) => number} */
  const difference = (key) => (row) => row[key] - old(key)(row);
  const columns = comparison(
    old("self"),
    ({ self }) => self,
    measure.unit,
    session.markOf(measure.profile),
  );
  columns.push({ ...changes("Δ total", difference("total"), measure.unit), spare: 2 });
  if (countTitle(measure))
    columns.push({
      ...changes(`Δ ${countTitle(measure).toLowerCase()}`, difference("count"), ""),
      spare: 1,
    });
  return columns;
}

class Functions {
  id = "functions";
  title = "Functions";
  /** @type {Latencies | null} */
  #latencies = null;
  /** @type {ReturnType<typeof cutCalls>} */
  #cuts = new Map();
  #details = element("aside", "details");
  #summary = element("span", "summary");
  #scope = element("span", "scope");
  /** @type {Table<PlaceRow>} */
  #table;
  #context;

  /** @param {Context} context */
  constructor(context) {
    const { session } = context;
    this.#context = context;
    this.measures = session.measures;
    this.#table = new Table("Functions", {
      select: ({ place }, byKey) => session.choose({ place }, byKey ? "detail" : "step"),
      open: ({ place }) => openFunction(session, this.measure(), place)?.(),
      sort: (sort) => session.record({ sort }),
    });
    const tools = element("div", "tools", this.#summary, this.#scope);
    this.element = element(
      "div",
      "split functions",
      element("div", "column", tools, this.#table.element),
      this.#details,
    );
  }

  measure = () => this.#context.session.measureAmong(this.measures);

  keys() {
    return this.#table.keys();
  }

  /** @param {object} changed */
  update(changed) {
    const { session } = this.#context;
    if (["view", "range", "thread", "measure", "search"].some((choice) => choice in changed))
      this.#fillTable(this.measure());
    const row = this.#table.select(({ place }) => place === session.choices.place);
    if (!row) return fill(this.#details, [element("p", "muted", "Nothing here.")]);
    const cut = this.#cuts.get(row.place);
    fill(this.#details, functionDetails(this.#context, this.measure(), row, this.#latencies, cut));
  }

  /** @returns {Column<PlaceRow>} */
  #nameColumn() {
    const { places } = this.#context.session;
    return {
      title: "Function",
      key: ({ place }) => places.name(place),
      text: ({ place }) => places.shortName(place),
      hint: ({ place }) => places.name(place),
      note: ({ place }) => {
        const cut = this.#cuts.get(place);
        return [
          cut ? element("span", { className: "tag", title: cutText(cut) }, "cut") : "",
          places.location(place),
        ];
      },
    };
  }

  /** @param {Measure} measure */
  #fillTable(measure) {
    const { session, spans } = this.#context;
    const { profile, column, unit } = measure;
    const scope = session.scopeOf(profile);
    const weights = weightsOf(profile, scope);
    const rows = placeRows(profile.nodes, weights, column);
    const whole = weights[column].reduce((sum, weight) => sum + weight, 0);
    const isTimed = profile.kind === "calls";
    this.#latencies = isTimed ? latenciesOf(session, spans, scope) : null;
    this.#cuts = isTimed ? cutCalls(spans, scope) : new Map();

    const columns = [this.#nameColumn()];
    const baseline = baselineOf(profile);
    if (baseline) {
      const before = placeRows(profile.nodes, baseline, column);
      for (const place of before.keys()) rowFor(rows, place);
      columns.push(...changeColumns(session, measure, before));
    } else {
      columns.push(...weightColumns(session, measure, whole));
      if (this.#latencies) columns.push(...latencyColumns(this.#latencies));
    }
    const found = [...rows.values()].filter(({ place }) => session.matches?.[place] ?? true);
    const { sort } = session.choices;
    const isKnown = columns.some(({ title }) => title === sort.replace(/^-/, ""));
    this.#table.show(columns, found, isKnown ? sort : baseline ? "Change" : "Self");

    const count = `${session.matches ? `${amount(found.length)} of ` : ""}${counted(rows.size, "function")}`;
    const parts = [count, `${session.markOf(profile)}${amount(whole, unit)} in all`];
    if (baseline) parts.push("each function's own, without what it calls");
    this.#summary.textContent = parts.join(" · ");
    this.#summary.title = exact(whole, unit);
    this.#scope.textContent = session.scopeNote(profile);
  }
}

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function functionsView(context) {
  return context.session.measures.length ? new Functions(context) : null;
}
