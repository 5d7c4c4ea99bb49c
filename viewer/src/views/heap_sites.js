import { finestRows } from "../model/lines.js";
import { rowFor } from "../model/tree.js";
import { baselineOf, weightsOf } from "../model/weights.js";
import { openSource, sourceLink } from "../ui/code_links.js";
import { changes, figures } from "../ui/columns.js";
import { Table } from "../ui/table.js";

/** @import { Measure, Session } from "../model/session.js" */
/** @import { Heap } from "../model/shape.js" */
/** @import { PlaceRow } from "../model/tree.js" */
/** @import { Column } from "../ui/table.js" */

/** The lines of the program that allocate, as `sonde report` lists them. */
export class HeapSites {
  /** @type {Measure | undefined} */
  #measure;
  #session;
  #heap;
  /** @type {Table<PlaceRow>} */
  #table;

  /**
   * @param {Session} session
   * @param {Heap} heap
   */
  constructor(session, heap) {
    this.#heap = heap;
    this.#session = session;
    this.#table = new Table("Sites", {
      select: ({ place }) => {
        const { places } = session;
        const [file, line] = [places.file[place], places.line[place]];
        const at = places.hasLine(place) ? { file, line } : {};
        session.record({ place: places.functionOf(place), measure: this.#measure, ...at });
      },
      open: ({ place }) =>
        session.places.hasLine(place) && openSource(session, place, this.#measure),
    });
    this.element = this.#table.element;
  }

  /** @param {Measure} measure */
  show(measure) {
    const session = this.#session;
    const { places, matches } = session;
    const { profile, column, unit } = measure;
    this.#measure = measure;
    const rows = finestRows(measure, weightsOf(profile, session.scopeOf(profile)).finest);
    const baseline = baselineOf(profile);
    const before = baseline ? finestRows(measure, baseline.finest) : new Map();
    for (const place of before.keys()) rowFor(rows, place);
    const sites = [...rows.values()].filter(
      ({ place, self, count }) => self || count || before.get(place)?.self,
    );
    const whole = sites.reduce((sum, { self }) => sum + self, 0);
    const mark = session.markOf(profile);
    const title = column === "value" ? "Bytes" : this.#heap.blocks;
    /** @type {Column<PlaceRow>[]} */
    const columns = [
      {
        title: "Site",
        key: ({ place }) => places.name(place),
        text: () => "",
        hint: ({ place }) => places.name(place),
        note: ({ place }) => [sourceLink(session, place, measure), ` ${places.shortName(place)}`],
        look: () => "site",
      },
      { ...figures(title, ({ self }) => self, unit, mark), share: ({ self }) => self / whole },
    ];
    if (baseline)
      columns.push(
        changes("Change", ({ place, self }) => self - (before.get(place)?.self ?? 0), unit),
      );
    else if (column === "value" && profile.countName)
      columns.push(figures(this.#heap.blocks, ({ count }) => count, "", mark));
    const examples = new Map(this.#heap.examples.map(({ place, text }) => [place, text]));
    /** @param {PlaceRow} row */
    const example = ({ place }) => examples.get(place) ?? "";
    if (examples.size)
      columns.push({ title: "Still has", key: example, text: example, hint: example });
    const found = sites.filter(({ place }) => matches?.[place] ?? true);
    this.#table.show(columns, found, baseline ? "Change" : title);
  }
}
