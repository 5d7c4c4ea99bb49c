import { stackList } from "../ui/code_links.js";
import { figures } from "../ui/columns.js";
import { element, fill } from "../ui/dom.js";
import { counted, duration, percent } from "../ui/format.js";
import { Table } from "../ui/table.js";

/** @import { Session } from "../model/session.js" */
/** @import { Lock, LockShares } from "../model/shape.js" */
/** @import { Column } from "../ui/table.js" */
/** @import { Context, View } from "./view.js" */

/**
 * @param {Session} session
 * @param {Lock} lock
 * @param {string} title
 * @param {LockShares} list
 */
function shareList(session, lock, title, { shares, more }) {
  if (!shares.length) return null;
  const items = shares.map(({ stack, count, total }, index) =>
    element(
      "details",
      { open: index === 0 },
      element(
        "summary",
        {},
        `${duration(total)} (${percent(total, lock.wait)}) in ${counted(count, "wait")}`,
      ),
      stackList(session, stack),
    ),
  );
  const rest = more > 0 && element("p", "muted", `and ${counted(more, "more stack")}`);
  return element("section", {}, element("h3", {}, title), ...items, rest);
}

/**
 * @param {Session} session
 * @param {Lock} lock
 */
function describe(session, lock) {
  const { name, kind, address, pid, remarks, contended, unknown, holders, waiters } = lock;
  const isNotable = unknown > lock.wait / 200 && holders.shares.length > 0;
  return [
    element("h2", "code", name),
    element("p", "muted", `A ${kind} at ${address} in process ${pid}${remarks && `; ${remarks}`}`),
    !contended && element("p", {}, "Nobody waited for it."),
    shareList(session, lock, "Holders, by the waiting that they caused", holders),
    isNotable && element("p", "muted", `The holders of ${duration(unknown)} are not known.`),
    shareList(session, lock, "Waiters", waiters),
  ];
}

/**
 * @param {Context} context
 * @returns {View | null}
 */
export function locksView({ session }) {
  const { locks, moreLocks, isComparison } = session.recording;
  if (!locks.length) return null;
  const details = element("aside", "details", ...describe(session, locks[0]));
  const scope = element("div", "status muted");
  const allWaiting = locks.reduce((sum, { wait }) => sum + wait, 0);
  /** @type {Column<Lock>[]} */
  const columns = [
    {
      title: "Lock",
      key: ({ name }) => name,
      text: ({ name }) => name,
      note: ({ kind, remarks }) => [` ${kind}${remarks && `, ${remarks}`}`],
    },
    {
      ...figures("Waited", ({ wait }) => wait, "ns"),
      share: ({ wait }) => wait / (allWaiting || 1),
    },
    figures("Waits", ({ contended }) => contended, ""),
    { ...figures("Longest", ({ longest }) => longest, "ns"), spare: 1 },
    figures("Taken", ({ count }) => count, ""),
    figures("Held", ({ hold }) => hold, "ns"),
  ];
  let order = "Waited";
  /** @type {Table<Lock>} */
  const table = new Table("Locks", {
    select: (lock) => fill(details, describe(session, lock)),
    sort: (sort) => {
      order = sort;
      update();
    },
  });
  const update = () => {
    const search = session.choices.search.toLowerCase();
    const found = locks.filter(({ name }) => name.toLowerCase().includes(search));
    table.show(columns, found, order);
    const recording = isComparison ? "new recording" : "recording";
    const rest = moreLocks ? ` ${counted(moreLocks, "more lock")}: see sonde report.` : "";
    scope.textContent = `For all threads and the whole ${recording}.${rest}`;
  };
  return {
    id: "locks",
    title: "Locks",
    element: element("div", "column", element("div", "split", table.element, details), scope),
    keys: () => table.keys(),
    update,
  };
}
