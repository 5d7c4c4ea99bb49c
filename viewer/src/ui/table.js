import { button, dispatchKey, element, fill, withBar } from "./dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | string} key What it is sorted by.
 * @property {(row: Row) => string} text
 * @property {(row: Row) => string} [note] Follows the text, if there is room.
 * @property {(row: Row) => number} [share] Of the cell that a bar fills.
 * @property {string} [style] The class of its cells; without one they hold numbers.
 */

const PAGE = 150;

/**
 * A sortable table whose rows are only made as they are scrolled to.
 * @template Row
 */
export class Table {
  /** @type {Column<Row>[]} */
  #columns = [];
  /** @type {Row[]} */
  #rows = [];
  #reversed = false;
  #selected = -1;
  #head = element("tr");
  #body = element("tbody");
  #sortTitle;
  #onSelect;

  /**
   * @param {string} label
   * @param {string} sortTitle
   * @param {(row: Row) => void} onSelect
   */
  constructor(label, sortTitle, onSelect) {
    this.#sortTitle = sortTitle;
    this.#onSelect = onSelect;
    const table = element("table", {}, element("thead", {}, this.#head), this.#body);
    this.element = element("div", { className: "table", tabIndex: 0, ariaLabel: label }, table);
    this.element.onscroll = () => {
      const { scrollTop, scrollHeight, clientHeight } = this.element;
      if (scrollTop + 2 * clientHeight > scrollHeight) this.#grow(this.#body.rows.length + PAGE);
    };
    this.element.onkeydown = (event) => {
      /** @param {number} step */
      const move = (step) => () => this.#pick(this.#selected + step);
      dispatchKey(event, {
        ArrowDown: move(1),
        ArrowUp: move(-1),
        PageDown: move(20),
        PageUp: move(-20),
      });
    };
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   */
  show(columns, rows) {
    const selected = this.#rows[this.#selected];
    const sorted = columns.find(({ title }) => title === this.#sortTitle) ?? columns[0];
    const ascending = Boolean(sorted.style) !== this.#reversed;
    this.#columns = columns;
    this.#rows = rows.sort((a, b) => {
      const [first, second] = ascending ? [a, b].map(sorted.key) : [b, a].map(sorted.key);
      return Number(first > second) - Number(first < second);
    });
    const order = ascending ? "ascending" : "descending";
    fill(
      this.#head,
      columns.map((column) => this.#heading(column, column === sorted ? order : null)),
    );
    fill(this.#body, []);
    this.#grow(PAGE);
    this.#mark(rows.indexOf(selected));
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

  /**
   * @param {Column<Row>} column
   * @param {string | null} ariaSort
   */
  #heading({ title, style }, ariaSort) {
    const sort = () => {
      this.#reversed = ariaSort !== null && !this.#reversed;
      this.#sortTitle = title;
      this.show(this.#columns, this.#rows);
      this.element.scrollTop = 0;
      this.element.focus();
    };
    return element("th", { className: style ?? "number", ariaSort }, button(title, sort));
  }

  /** @param {number} count */
  #grow(count) {
    for (let index = this.#body.rows.length; index < Math.min(count, this.#rows.length); index++) {
      const row = this.#rows[index];
      const cells = this.#columns.map(({ text, note, share, style }) => {
        const cell = element("td", style ?? "number", text(row));
        if (note) cell.dataset.note = note(row);
        if (style) cell.title = text(row);
        return share ? withBar(cell, share(row)) : cell;
      });
      this.#body.append(element("tr", { onclick: () => this.#pick(index) }, ...cells));
    }
  }

  /** @param {number} index */
  #mark(index) {
    this.#body.rows[this.#selected]?.removeAttribute("aria-selected");
    this.#selected = index;
    this.#grow(index + 1);
    this.#body.rows[index]?.setAttribute("aria-selected", "true");
    this.#body.rows[index]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} index */
  #pick(index) {
    if (!this.#rows.length) return;
    this.#mark(Math.min(Math.max(index, 0), this.#rows.length - 1));
    this.#onSelect(this.#rows[this.#selected]);
  }
}
