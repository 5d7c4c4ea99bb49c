import { MIXED_PLACE } from "../model/places.js";
import { Cut, Lane } from "../model/shape.js";
import { amount, duration, exact, moment, threadName, traceTime } from "../ui/format.js";

/** @import { Row } from "../model/spans.js" */
/** @import { Details, Fact } from "../ui/details.js" */
/** @import { Context } from "./view.js" */

const MOST_FRAMES = 14;

/** By lane, what a merged span is made of. */
const MEMBERS = ["waits", "system calls", "events", "spans", "calls", "runs of samples"];

/** @type {(term: string, ns: number) => Fact} */
const time = (term, ns) => [term, duration(ns), exact(ns, "ns")];

/**
 * @param {Context} context
 * @param {Row} row
 * @param {number} span
 * @returns {Details}
 */
export function describeSpan({ session, spans }, row, span) {
  const { places, recording } = session;
  const [place, count, length] = [spans.place[span], spans.count[span], spans.length[span]];
  const start = spans.start[span];
  const cut = spans.cutBy(span);
  /** @type {Fact[]} */
  const facts = [];
  if (count > 1) {
    facts.push(["Merged", `${amount(count)} ${MEMBERS[row.lane]}`]);
    if (spans.busy(span)) facts.push(time("In all", spans.busy(span)));
    facts.push(time("Over", length));
  } else if (length || row.lane !== Lane.marks) {
    facts.push(time(row.lane === Lane.samples ? "About" : cut ? "At least" : "Duration", length));
  }
  facts.push(["At", moment(start, Math.min(length || 1, 1000)), exact(start, "ns")]);
  facts.push(["In trace", traceTime(recording, start, 6), traceTime(recording, start)]);
  facts.push(["Thread", threadName(recording.threads[row.thread])]);
  const remarks = [
    spans.label(span),
    cut & Cut.beganEarlier ? "(began earlier)" : "",
    cut & Cut.unfinished ? "(unfinished)" : "",
  ];
  const frames = places
    .ofStack(spans.stack[span])
    .map((each) => `${places.shortName(each)}  ${places.source(each)}`);
  return {
    title: place === MIXED_PLACE ? `Various ${MEMBERS[row.lane]}` : places.name(place),
    location: places.location(place),
    facts,
    values: remarks.filter(Boolean).join("\n"),
    more:
      frames.length > MOST_FRAMES
        ? [...frames.slice(0, MOST_FRAMES), "… a click shows all"]
        : frames,
  };
}
