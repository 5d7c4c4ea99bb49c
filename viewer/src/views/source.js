import { filesOf, hasLines, linesOfFunction } from "../model/lines.js";
import { figures } from "../ui/columns.js";
import { button, element, fill } from "../ui/dom.js";
import { amount, counted } from "../ui/format.js";
import { Listing } from "../ui/listing.js";
import { Table } from "../ui/table.js";
import { codeOf, Instructions } from "./instructions.js";
import { columnTitles, contentOf } from "./source_lines.js";

/** @import { SourceFile } from "../model/lines.js" */
/** @import { Choices, Measure } from "../model/session.js" */
/** @import { Column } from "../ui/table.js" */
/** @import { Context, View } from "./view.js" */

/** @typedef {(file: SourceFile) => number[]} LinePicker Gives some lines of a file, in order. */

const PAGE_LINES = 30;
const DIGIT_WIDTH = 7.3;
const LEAST_FIGURE_WIDTH = 78;

class Source {
  id = "source";
  title = "Source";
  /** @type {Map<number, string[]>} */
  #texts = new Map();
  /** @type {Map<number, number[]>} By path, the lines that the search finds. */
  #found = new Map();
  /** @type {Map<number, {line: number, top: number}>} Where each file was left. */
  #leftAt = new Map();
  #path = element("span", "summary code");
  #scope = element("span", "scope");
  #problem = element("p", "problem");
  #coverage = element("span", "stepper");
  #matches = element("span", "stepper");
  #titles = element("div", "line titles");
  #toggle = button(
    "Instructions",
    () => this.#toggleInstructions(),
    "Those of the selected line's function (I)",
  );
  #showsInstructions = true;
  #instructions;
  #listing;
  /** @type {Table<SourceFile>} */
  #table;
  #session;

  /**
   * @param {Context} context
   * @param {Measure[]} measures
   */
  constructor(context, measures) {
    const { session, palette } = context;
    this.#instructions = new Instructions(context, (file, line) => this.#goTo(file, line));
    this.#session = session;
    this.measures = measures;
    this.#listing = new Listing(palette, (top) => {
      if (session.choices.view === this.id && top !== session.choices.top) session.record({ top });
    });
    this.#listing.scroller.onclick = ({ target }) => {
      const line = target instanceof Element && target.closest("[data-line]");
      if (line instanceof HTMLElement && getSelection()?.isCollapsed)
        this.#goTo(session.choices.file, Number(line.dataset.line));
    };
    this.#table = new Table("Files", {
      select: ({ path }, byKey) => {
        const { file, line, top } = session.choices;
        this.#leftAt.set(file, { line, top });
        const earlier = this.#leftAt.get(path) ?? { line: 0, top: 0 };
        session.choose({ file: path, ...earlier }, byKey ? "detail" : "step");
      },
    });
    const tools = element(
      "div",
      "tools",
      this.#path,
      this.#scope,
      element("span", "spacer"),
      this.#matches,
      this.#coverage,
      this.#toggle,
    );
    const right = element(
      "div",
      "column",
      tools,
      this.#problem,
      this.#titles,
      this.#listing.element,
      this.#instructions.element,
    );
    this.element = element("div", "split files", this.#table.element, right);
  }

  /** Counts of events by stack say less about lines than those of the lines' own probes. */
  measure = () => {
    const chosen = this.#session.measureAmong(this.measures);
    const counted = this.measures.find(({ profile }) => profile.kind === "lines");
    const isChosen = chosen === this.#session.choices.measure;
    return (!isChosen && counted) || chosen;
  };

  keys() {
    const { file, line } = this.#session.choices;
    /** @param {number} step */
    const move = (step) => () => this.#goTo(file, this.#listing.neighbour(line, step));
    return {
      n: () => this.#step((each) => this.#foundIn(each), 1),
      p: () => this.#step((each) => this.#foundIn(each), -1),
      u: () => this.#step(({ silent }) => silent, 1),
      i: () => this.#toggleInstructions(),
      ArrowDown: move(1),
      ArrowUp: move(-1),
      PageDown: move(PAGE_LINES),
      PageUp: move(-PAGE_LINES),
    };
  }

  /** @param {Partial<Choices>} changed */
  update(changed) {
    const session = this.#session;
    const measure = this.measure();
    if ("search" in changed || "view" in changed) this.#found.clear();
    if (["view", "range", "thread", "measure"].some((choice) => choice in changed))
      this.#listFiles(measure);
    const file = this.#table.select(({ path }) => path === session.choices.file);
    this.#scope.textContent = session.scopeNote(measure.profile);
    this.#show(measure, file ?? { path: 0, lines: new Map(), self: 0, total: 0, silent: [] });
    const isNew = changed.search && !("view" in changed);
    if (isNew) this.#step((each) => this.#foundIn(each), 0);
    this.#count(measure);
  }

  /**
   * The file that was asked for stays in the list, even with nothing in this measure or range.
   * @param {Measure} measure
   */
  #listFiles(measure) {
    const session = this.#session;
    const { places, choices, recording } = session;
    if (!choices.file && choices.place) {
      const place = linesOfFunction(session, measure, choices.place)[0]?.[0] ?? choices.place;
      if (places.hasLine(place))
        session.record({ file: places.file[place], line: places.line[place] });
    }
    const files = filesOf(session, measure);
    if (choices.file && !files.some(({ path }) => path === choices.file))
      files.push({ path: choices.file, lines: new Map(), self: 0, total: 0, silent: [] });
    const whole = files.reduce((sum, { self }) => sum + self, 0);
    const [title] = columnTitles(measure);
    const rough = new Set(
      files.filter(({ lines }) => [...lines.values()].some((row) => row.isApproximate)),
    );
    /** @param {SourceFile} file */
    const markOf = (file) => (rough.has(file) ? "~" : session.markOf(measure.profile));
    /** @type {Column<SourceFile>[]} */
    const columns = [
      {
        title: "File",
        key: ({ path }) => places.fileName(path),
        text: ({ path }) => places.fileName(path),
        hint: ({ path }) => recording.paths[path],
      },
      {
        ...figures(title, ({ self }) => self, measure.unit, markOf),
        share: ({ self }) => self / whole,
      },
    ];
    if (measure.profile.kind === "lines")
      columns.push(figures("At 0", ({ silent }) => silent.length, ""));
    this.#table.show(columns, files, title);
    // Most weight is often in a library whose text is not here, which makes a poor first sight.
    const first = this.#table.rows.find(({ path }) => this.#textsOf(path)) ?? this.#table.rows[0];
    if (!choices.file && first) session.record({ file: first.path });
  }

  /** @param {number} path */
  #textsOf(path) {
    const text = this.#session.recording.sources[path]?.text;
    if (text !== undefined && !this.#texts.has(path))
      this.#texts.set(
        path,
        text
          .replace(/^\ufeff/, "")
          .replace(/\r?\n$/, "")
          .split(/\r?\n/),
      );
    return this.#texts.get(path);
  }

  /** @param {SourceFile} file */
  #foundIn({ path }) {
    const { pattern } = this.#session;
    const found = this.#found.get(path) ?? [];
    if (pattern && !this.#found.has(path))
      for (const [index, text] of this.#textsOf(path)?.entries() ?? [])
        if (pattern.test(text)) found.push(index + 1);
    this.#found.set(path, found);
    return found;
  }

  /**
   * @param {Measure} measure
   * @param {SourceFile} file
   */
  #show(measure, file) {
    const session = this.#session;
    const { paths, sources } = session.recording;
    const { line, top } = session.choices;
    const texts = this.#textsOf(file.path);
    const problem = sources[file.path]?.problem ?? "Its text is not in this page.";
    this.#path.textContent = this.#path.title = paths[file.path];
    this.#problem.textContent = file.path ? problem : `No line has any ${measure.name} here.`;
    const titles = columnTitles(measure);
    fill(
      this.#titles,
      [...titles, "Line"].map((title) => element("span", {}, title)),
    );
    const heaviest = [...file.lines].reduce(
      (a, b) => ((b[1].self - a[1].self || b[1].total - a[1].total) > 0 ? b : a),
      /** @type {[number, {self: number, total: number}]} */ ([1, { self: -1, total: 0 }]),
    );
    const widest = measure.unit ? "" : `~${amount(Math.max(heaviest[1].self, file.total))}`;
    this.element.style.setProperty("--figures", String(titles.length));
    this.element.style.setProperty(
      "--figure-width",
      `${Math.max(widest.length * DIGIT_WIDTH + 12, LEAST_FIGURE_WIDTH)}px`,
    );
    if (!line && !top && file.path) session.record({ line: heaviest[0] });
    this.#showInstructions();
    this.#listing.show(contentOf(session, measure, file, texts, this.#foundIn(file)));
    if (top) this.#listing.scrollTo(top);
    else this.#listing.centre(session.choices.line);
  }

  /**
   * @param {number} file
   * @param {number} line
   */
  #goTo(file, line) {
    const session = this.#session;
    if (file !== session.choices.file) return session.choose({ file, line, top: 0 }, "detail");
    session.record({ line });
    this.#listing.reveal(line);
    session.record({ top: this.#listing.topLine });
    this.#count(this.measure());
    this.#showInstructions();
  }

  #showInstructions() {
    const measure = this.measure();
    this.#toggle.hidden = !codeOf(this.#session, measure).length;
    this.#toggle.ariaPressed = String(this.#showsInstructions);
    this.#instructions.element.hidden = this.#toggle.hidden || !this.#showsInstructions;
    if (!this.#instructions.element.hidden) this.#instructions.show(measure);
  }

  #toggleInstructions() {
    this.#showsInstructions = !this.#showsInstructions;
    this.#showInstructions();
  }

  /**
   * The chosen lines of all files, in the order of the list.
   * @param {LinePicker} pick
   */
  #stops(pick) {
    return this.#table.rows.flatMap((file, rank) =>
      pick(file).map((line) => ({ path: file.path, rank, line })),
    );
  }

  /**
   * Goes to the next of some lines, or the one before, and round at the end. A step of 0 stays on
   * the selected line if it is one of them.
   * @param {LinePicker} pick
   * @param {number} step
   */
  #step(pick, step) {
    const { file, line } = this.#session.choices;
    const stops = this.#stops(pick);
    const rank = this.#table.rows.findIndex(({ path }) => path === file);
    const from = step > 0 ? line + 1 : line;
    let next = stops.findIndex((stop) => (stop.rank - rank || stop.line - from) >= 0);
    // While the search is typed, a match earlier in this file is nearer than one in another.
    if (!step && stops[next]?.path !== file && stops.some(({ path }) => path === file))
      next = stops.findIndex(({ path }) => path === file);
    const stop = stops.at(step < 0 ? Math.max(next, 0) - 1 : Math.max(next, 0));
    if (stop) this.#goTo(stop.path, stop.line);
  }

  /**
   * @param {HTMLElement} holder
   * @param {string} text
   * @param {LinePicker} pick
   * @param {string} what
   */
  #fillStepper(holder, text, pick, what) {
    const buttons = [
      button("‹", () => this.#step(pick, -1), `The ${what} before`),
      button("›", () => this.#step(pick, 1), `The next ${what}`),
    ];
    const focused = [...holder.querySelectorAll("button")].indexOf(
      /** @type {any} */ (document.activeElement),
    );
    fill(holder, [text && element("span", {}, text), ...(this.#stops(pick).length ? buttons : [])]);
    buttons[focused]?.focus();
  }

  /** @param {Measure} measure */
  #count({ profile }) {
    const { choices, recording } = this.#session;
    /** @type {LinePicker} */
    const found = (file) => this.#foundIn(file);
    const stops = this.#stops(found);
    const at =
      stops.findIndex(({ path, line }) => path === choices.file && line === choices.line) + 1;
    const matches = `${at ? `${amount(at)} of ` : ""}${counted(stops.length, "line")} found`;
    this.#fillStepper(this.#matches, choices.search && matches, found, "match");

    const rows = this.#table.rows.flatMap(({ lines }) => [...lines.values()]);
    const unarmed = rows.filter((row) => row.unarmed && !row.self).length;
    const silent = this.#stops((file) => file.silent).length;
    const mark = rows.some((row) => row.isApproximate && !row.self) ? "~" : "";
    const { range, threads } = this.#session.scopeOf(profile);
    const where = range
      ? "did not run in this range"
      : threads
        ? "did not run in this thread"
        : "never ran";
    const files = this.#table.rows.length > 1 ? ` in ${this.#table.rows.length} files` : "";
    const doubt = recording.silenceDoubt;
    const verdict = doubt ? `had no events, but may have run: ${doubt}` : where;
    const parts = [
      `${mark}${amount(silent)} of ${counted(rows.length - unarmed, "line")}${files} ${silent ? verdict : where}`,
      unarmed > 0 && `${amount(unarmed)} could not be armed`,
    ];
    const text = profile.kind === "lines" ? parts.filter(Boolean).join(" · ") : "";
    this.#fillStepper(this.#coverage, text, (file) => file.silent, "line with no events");
  }
}

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function sourceView(context) {
  const { session } = context;
  const measures = session.allMeasures.filter((measure) => hasLines(session, measure));
  return measures.length ? new Source(context, measures) : null;
}
