import { amount, change, exact, growth } from "./format.js";

/** @import { Unit } from "../model/shape.js" */
/** @import { Column } from "./table.js" */

/**
 * A column of figures, whose exact values are a hover away. A figure of -1 is none.
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} key
 * @param {Unit} unit
 * @param {string | ((row: Row) => string)} mark Goes before a figure that is not exact.
 * @returns {Column<Row>}
 */
export function figures(title, key, unit, mark = "") {
  /** @type {(format: typeof exact) => (row: Row) => string} */
  const written = (format) => (row) =>
    key(row) < 0 ? "" : (typeof mark === "string" ? mark : mark(row)) + format(key(row), unit);
  return { title, key, text: written(amount), hint: written(exact) };
}

/** @param {number} difference */
export function lookOfChange(difference) {
  return difference ? (difference > 0 ? "grew" : "shrank") : "muted";
}

/**
 * A column of differences, which sorts by their size, whatever their sign.
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} difference
 * @param {Unit} unit
 * @returns {Column<Row>}
 */
export function changes(title, difference, unit) {
  return {
    title,
    key: (row) => Math.abs(difference(row)),
    text: (row) => change(difference(row), unit),
    hint: (row) => exact(difference(row), unit),
    look: (row) => lookOfChange(difference(row)),
  };
}

/**
 * Before, After, Change and per cent.
 * @template Row
 * @param {(row: Row) => number} before
 * @param {(row: Row) => number} after
 * @param {Unit} unit
 * @param {string} mark
 * @returns {Column<Row>[]}
 */
export function comparison(before, after, unit, mark) {
  /** @param {Row} row */
  const difference = (row) => after(row) - before(row);
  return [
    figures("Before", before, unit, mark),
    figures("After", after, unit, mark),
    changes("Change", difference, unit),
    {
      title: "%",
      key: (row) => Math.abs(difference(row)) / (before(row) || Number.MIN_VALUE),
      text: (row) => growth(before(row), after(row)),
      look: (row) => lookOfChange(difference(row)),
    },
  ];
}
