/** @import { Recording, Thread, Unit } from "../model/shape.js" */

const integers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let index = 0;
  let size = Math.abs(value);
  for (; size >= 999.5 && index < units.length - 1; index++) size /= step;
  const decimals = index === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return `${value < 0 ? "−" : ""}${size.toFixed(decimals)} ${units[index]}`;
}

/** @param {number} ns */
export function duration(ns) {
  return scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/**
 * @param {number} value
 * @param {Unit} [unit]
 */
export function amount(value, unit = "") {
  if (unit === "ns") return duration(value);
  if (unit === "bytes") return scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
  return integers.format(value).replace("-", "−");
}

/**
 * The same to the last byte or nanosecond.
 * @param {number} value
 * @param {Unit} unit
 */
export function exact(value, unit) {
  return `${amount(value)}${unit ? ` ${unit}` : ""}`;
}

/**
 * @param {number} value
 * @param {Unit} unit
 */
export function change(value, unit) {
  return value ? (value > 0 ? "+" : "") + amount(value, unit) : "=";
}

/**
 * As `sonde diff` puts it.
 * @param {number} before
 * @param {number} after
 */
export function growth(before, after) {
  if (before === after) return "";
  if (!before || !after) return before ? "gone" : "new";
  if (after >= 10 * before) return `×${amount(after / before)}`;
  return `${after > before ? "+" : "−"}${percent(Math.abs(after - before), before)}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A moment as `sonde trace` prints it: in seconds on the machine's clock.
 * @param {Recording} recording
 * @param {number} ns
 * @param {number} [digits]
 */
export function traceTime({ originSeconds, originRest }, ns, digits = 9) {
  const sum = originRest + Math.round(ns);
  const fraction = String(sum % 1e9).padStart(9, "0");
  return `${originSeconds + Math.floor(sum / 1e9)}.${fraction.slice(0, digits)}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/**
 * A moment, with enough digits to tell it from one `step` later.
 * @param {number} ns
 * @param {number} step
 * @param {number} [largest] Moments shown together share the unit of the largest.
 */
export function moment(ns, step, largest = ns) {
  const index = Math.min(Math.floor(Math.log10(Math.max(largest, 1)) / 3), 3);
  const decimals = Math.max(3 * index - Math.floor(Math.log10(Math.max(step, 1))), 0);
  return `${(ns / 1000 ** index).toFixed(decimals)} ${["ns", "µs", "ms", "s"][index]}`;
}

/** @param {Thread} thread */
export function threadName({ name, pid, tid, fiber }) {
  return `${name} ${pid === tid ? pid : `${pid}/${tid}`}${fiber ? ` fiber ${fiber}` : ""}`;
}

/**
 * The names of events, such as cpu-clock, stay as they are typed.
 * @param {string} text
 */
export function capitalized(text) {
  return text.replace(/^[a-z](?=[a-z]*( |$))/, (letter) => letter.toUpperCase());
}
