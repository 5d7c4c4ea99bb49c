import { element, withBar } from "../ui/dom.js";
import { amount, change, counted, duration, percent } from "../ui/format.js";

/** @import { Session } from "../model/session.js" */
/** @import { SlowCalls, SlowPart } from "../model/shape.js" */

/** @param {number} mean */
const figure = (mean) =>
  String(Math.abs(mean) < 1000 ? Number(mean.toPrecision(3)) : Math.round(mean));

/**
 * @param {string} name
 * @param {string} hint
 * @param {string[]} figures
 */
function finding(name, hint, ...figures) {
  return element(
    "div",
    { className: "finding", title: `${name}\n${hint}` },
    element("span", "code", name),
    ...figures.map((text, index) => element("span", index ? "weight muted" : "weight", text)),
  );
}

/**
 * Where the extra time of a slow call goes, largest first.
 * @param {SlowCalls} calls
 */
function timeRows({ parts, slow, extra_ns: whole, unexplained_ns: unexplained, rest_ns: rest }) {
  /** @type {[name: string, hint: string, extra: number][]} */
  const rows = [
    [
      "[its own code, or what has no probe]",
      "Nothing that was recorded explains this",
      unexplained,
    ],
  ];
  for (const part of parts) {
    const name = part.kind === "system_call" ? `${part.name} [system call]` : part.name;
    const hint = `${figure(part.slow.count)} in a slow call, usually ${figure(part.usual.count)}; in ${part.slow.in} of ${slow.count} slow calls`;
    if (part.extra_ns !== undefined) rows.push([name, hint, part.extra_ns]);
  }
  rows.sort((a, b) => Math.abs(b[2]) - Math.abs(a[2]));
  if (rest) rows.push(["[the rest]", "Each too small to list", rest]);
  return rows.map(([name, hint, extra]) =>
    withBar(
      finding(name, hint, change(extra, "ns"), extra > 0 ? percent(extra, whole) : ""),
      Math.max(extra, 0) / whole,
    ),
  );
}

/** @param {SlowPart} part */
function otherRow({ name, kind, slow, usual }) {
  const [first, second] = [slow, usual].map(({ bytes, total_ns: ns, count }) => {
    if (bytes !== undefined) return amount(bytes, "bytes");
    return ns === undefined
      ? `${figure(count)}×`
      : `${kind === "sample" ? "~" : ""}${duration(ns)}`;
  });
  return finding(
    name,
    `${figure(slow.count)} in a slow call, usually ${figure(usual.count)}`,
    first,
    second,
  );
}

/** @param {SlowCalls} calls */
function argumentRows({ values, numbers, slow, usual }) {
  return [
    ...values.map((value) =>
      finding(
        `${value.field} = ${value.text}`,
        `${value.slow} of ${slow.count} slow calls, and ${value.usual} of ${usual.count} usual ones`,
        percent(value.slow, slow.count),
        percent(value.usual, usual.count),
      ),
    ),
    ...numbers.map((number) =>
      finding(
        number.field,
        `Means. From ${number.slow.min} to ${number.slow.max} in slow calls, usually from ${number.usual.min} to ${number.usual.max}`,
        figure(number.slow.mean),
        figure(number.usual.mean),
      ),
    ),
  ];
}

/**
 * What `sonde report --slow` says of a function.
 * @param {Session} session
 * @param {number} place
 */
export function slowCalls({ recording, places }, place) {
  const calls = recording.slowCalls.find((each) => each.place === place);
  const title = element(
    "h3",
    {},
    `Slow calls, ${recording.isComparison ? "after" : "in the whole page"}`,
  );
  if (!calls?.slow.count) {
    const why = calls
      ? "None stands out as slow."
      : `Not in this page; sonde report --slow '${places.shortName(place)}' compares them with the usual ones.`;
    return element("section", "findings slow", title, element("p", "muted", why));
  }
  const { slow, usual } = calls;
  const others = [
    ...argumentRows(calls),
    ...calls.parts.filter((part) => part.extra_ns === undefined).map(otherRow),
  ];
  const summary = `${amount(slow.count)} of ${counted(slow.count + usual.count, "call")}, from ${duration(slow.min_ns)}. On average ${duration(slow.mean_ns)}, and usually ${duration(usual.mean_ns)}.`;
  return element(
    "section",
    "findings slow",
    title,
    element("p", {}, summary),
    ...timeRows(calls),
    others.length > 0 &&
      element(
        "div",
        "finding muted",
        element("span", "code"),
        element("span", "weight", "Slow"),
        element("span", "weight", "Usual"),
      ),
    ...others,
    ...calls.notes.map(({ text }) => element("p", "muted", text)),
  );
}
