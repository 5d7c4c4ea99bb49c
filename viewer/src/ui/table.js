import { button, dispatchKey, element, fill, withBar } from "./dom.js";

/**
 * The first column holds names, and takes all the room that the numbers leave.
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} key What it is sorted by.
 * @property {(row: Row) => string} text
 * @property {(row: Row) => string} [hint] Shown on hovering: the exact figure, or the whole name.
 * @property {(row: Row) => (Node | string)[]} [note] Follows the text, if there is room.
 * @property {(row: Row) => number} [share] Of the cell that a bar fills.
 * @property {(row: Row) => string} [look] A further class for the cell.
 * @property {number} [spare] Where names would be squeezed, the highest of these is left out.
 */

const ROW_HEIGHT = 25;
const HEAD_HEIGHT = 32;
/** How many rows exist above and below those in sight. */
const MARGIN_ROWS = 60;
const LEAST_NUMBER_WIDTH = 88;
/** Of a bold figure: each character, at most, and the room around them all. */
const [CHARACTER_WIDTH, NUMBER_PADDING] = [8.6, 12];
const LEAST_NAME_WIDTH = 280;

/**
 * A count is never cut, however large.
 * @template Row
 * @param {Column<Row>} column
 * @param {Row[]} rows
 */
function widthOf({ key, text }, rows) {
  const largest = rows.reduce((a, b) => (key(b) > key(a) ? b : a), rows[0]);
  const length = largest === undefined ? 0 : text(largest).length;
  return Math.max(Math.ceil(length * CHARACTER_WIDTH) + NUMBER_PADDING, LEAST_NUMBER_WIDTH);
}

/**
 * A sortable table, of which only the rows near those in sight exist.
 * @template Row
 */
export class Table {
  /** @type {Column<Row>[]} */
  #columns = [];
  /** @type {Column<Row>[]} Those that there is room for. */
  #shown = [];
  /** @type {Map<Column<Row>, number>} Of the columns of numbers. */
  #widths = new Map();
  /** @type {Row[]} */
  #rows = [];
  #sort = "";
  #selected = -1;
  #first = 0;
  #head = element("tr");
  #body = element("tbody");
  #table = element("table", {}, element("thead", {}, this.#head), this.#body);
  #content = element("div", {}, this.#table);
  #actions;

  /**
   * @param {string} label
   * @param {object} actions
   * @param {(row: Row, byKey: boolean) => void} actions.select
   * @param {(row: Row) => void} [actions.open] On Enter or a double click.
   * @param {(sort: string) => void} [actions.sort]
   */
  constructor(label, actions) {
    this.#actions = actions;
    const look = { className: "table", tabIndex: 0, ariaLabel: label };
    this.element = element("div", look, this.#content);
    this.element.onscroll = () => {
      if (Math.abs(this.#firstWanted() - this.#first) > MARGIN_ROWS / 2) this.#fillBody();
    };
    this.element.onkeydown = (event) => {
      if (event.target === this.element) dispatchKey(event, this.keys());
    };
    new ResizeObserver(() => requestAnimationFrame(() => this.#draw())).observe(this.element);
  }

  get rows() {
    return this.#rows;
  }

  keys() {
    /** @param {number} step */
    const move = (step) => () => this.#pick(this.#selected + step, true);
    const all = this.#rows.length;
    return {
      ArrowDown: move(1),
      ArrowUp: move(-1),
      PageDown: move(20),
      PageUp: move(-20),
      Home: move(-all),
      End: move(all),
      Enter: () => this.#open(),
    };
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   * @param {string} sort A title, after a minus for the reverse of its usual order.
   */
  show(columns, rows, sort) {
    const selected = this.#rows[this.#selected];
    const sorted = columns.find(({ title }) => title === sort.replace(/^-/, "")) ?? columns[0];
    const sign = (sorted === columns[0]) !== sort.startsWith("-") ? 1 : -1;
    const keys = rows.map(sorted.key);
    const order = Uint32Array.from(keys.keys()).sort(
      (a, b) => sign * (Number(keys[a] > keys[b]) - Number(keys[a] < keys[b])) || a - b,
    );
    this.#columns = columns;
    this.#widths = new Map(columns.slice(1).map((column) => [column, widthOf(column, rows)]));
    this.#sort = sort;
    this.#rows = Array.from(order, (index) => rows[index]);
    this.#selected = this.#rows.indexOf(selected);
    this.#draw();
  }

  /**
   * Marks the first row that passes a test, or else the first of all, and returns it.
   * @param {(row: Row) => boolean} test
   * @returns {Row | undefined}
   */
  select(test) {
    this.#mark(Math.max(this.#rows.findIndex(test), 0));
    return this.#rows[this.#selected];
  }

  #draw() {
    const spares = this.#columns
      .filter(({ spare, title }) => spare && title !== this.#sort.replace(/^-/, ""))
      .sort((a, b) => (a.spare ?? 0) - (b.spare ?? 0));
    const room = this.element.clientWidth - LEAST_NAME_WIDTH;
    const needed = () => this.#shown.reduce((sum, each) => sum + (this.#widths.get(each) ?? 0), 0);
    this.#shown = [...this.#columns];
    for (let spare = spares.pop(); spare && needed() > room; spare = spares.pop())
      this.#shown.splice(this.#shown.indexOf(spare), 1);
    fill(
      this.#head,
      this.#shown.map((column, index) => this.#heading(column, index === 0)),
    );
    this.#content.style.height = `${HEAD_HEIGHT + this.#rows.length * ROW_HEIGHT}px`;
    this.#fillBody();
  }

  /**
   * @param {Column<Row>} column
   * @param {boolean} isName
   */
  #heading(column, isName) {
    const { title } = column;
    const [isUsual, isReversed] = [this.#sort === title, this.#sort === `-${title}`];
    const sort = () => {
      const chosen = isUsual ? `-${title}` : title;
      this.element.scrollTop = 0;
      this.show(this.#columns, this.#rows, chosen);
      this.#actions.sort?.(chosen);
      this.element.focus();
    };
    const order = isName === isUsual ? "ascending" : "descending";
    const look = {
      className: isName ? "name" : "number",
      ariaSort: isUsual || isReversed ? order : null,
    };
    const heading = element("th", look, button(title, sort));
    if (!isName) heading.style.width = `${this.#widths.get(column)}px`;
    return heading;
  }

  #firstWanted() {
    const top = Math.min(Math.floor(this.element.scrollTop / ROW_HEIGHT), this.#rows.length);
    return Math.max(top - MARGIN_ROWS, 0);
  }

  #fillBody() {
    this.#first = this.#firstWanted();
    const count = Math.ceil(innerHeight / ROW_HEIGHT) + 2 * MARGIN_ROWS;
    const rows = this.#rows.slice(this.#first, this.#first + count);
    this.#content.style.paddingTop = `${this.#first * ROW_HEIGHT}px`;
    fill(
      this.#body,
      rows.map((row, index) => this.#line(row, this.#first + index)),
    );
  }

  /**
   * @param {Row} row
   * @param {number} index
   */
  #line(row, index) {
    const cells = this.#shown.map(({ text, hint, note, share, look }, column) => {
      const className = `${column ? "number" : "name"} ${look?.(row) ?? ""}`.trim();
      const cell = element("td", { className, title: hint?.(row) ?? "" });
      fill(cell, [column ? text(row) : element("span", "code", text(row))]);
      if (note) cell.append(" ", element("span", "note", ...note(row)));
      return share ? withBar(cell, share(row)) : cell;
    });
    const line = element(
      "tr",
      { ariaSelected: index === this.#selected ? "true" : null },
      ...cells,
    );
    line.onclick = ({ target }) => target instanceof HTMLButtonElement || this.#pick(index, false);
    line.ondblclick = () => this.#open();
    return line;
  }

  #open() {
    if (this.#selected in this.#rows) this.#actions.open?.(this.#rows[this.#selected]);
  }

  /** @param {number} index */
  #mark(index) {
    this.#selected = index;
    const { scrollTop, clientHeight } = this.element;
    const lowest = (index + 1) * ROW_HEIGHT + HEAD_HEIGHT - clientHeight;
    this.element.scrollTop = Math.min(Math.max(scrollTop, lowest), index * ROW_HEIGHT);
    if (this.element.scrollTop !== scrollTop || !this.#body.rows[index - this.#first])
      this.#fillBody();
    for (const [at, line] of [...this.#body.rows].entries())
      line.ariaSelected = this.#first + at === index ? "true" : null;
  }

  /**
   * @param {number} index
   * @param {boolean} byKey
   */
  #pick(index, byKey) {
    if (!this.#rows.length) return;
    this.#mark(Math.min(Math.max(index, 0), this.#rows.length - 1));
    this.#actions.select(this.#rows[this.#selected], byKey);
  }
}
