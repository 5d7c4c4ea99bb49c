import { element, fill, withBar } from "../ui/dom.js";
import { amount, counted, percent } from "../ui/format.js";
import { Listing } from "../ui/listing.js";

/** @import { Measure, Session } from "../model/session.js" */
/** @import { Code, Instruction } from "../model/shape.js" */
/** @import { Context } from "./view.js" */

const HOTTEST_INSTRUCTIONS = 8;
const [COUNT, PERIOD, FIRST_PATH, FIRST_LINE] = /** @type {const} */ ([2, 3, 4, 5]);

/**
 * The listings that have a measure's samples, the one with most first.
 * @param {Session} session
 * @param {Measure} measure
 */
export function codeOf({ recording }, { profile }) {
  return recording.code.filter(
    ({ event }) => profile.kind === "samples" && event === profile.valueKey,
  );
}

/**
 * Whether an instruction is of a line, or of code that is inlined there.
 * @param {Instruction} instruction
 * @param {number} path
 * @param {number} line
 */
function isOfLine(instruction, path, line) {
  for (let at = FIRST_PATH; at < instruction.length; at += 2)
    if (instruction[at] === path && instruction[at + 1] === line) return true;
  return false;
}

/**
 * Of the functions that have code of a line, the one with most samples on it.
 * @param {Code[]} listings
 * @param {number} path
 * @param {number} line
 */
function listingOfLine(listings, path, line) {
  const found = listings
    .map((code) => ({ code, own: code.instructions.filter((each) => isOfLine(each, path, line)) }))
    .filter(({ own }) => own.length)
    .map(({ code, own }) => ({
      code,
      own,
      weight: own.reduce((sum, each) => sum + each[PERIOD], 0),
    }));
  return found.sort((a, b) => b.weight - a.weight).at(0);
}

/** The instructions of the function that Source's selected line is in, with that line's marked. */
export class Instructions {
  #heading = element("span", "summary code");
  #scope = element("span", "scope");
  #problem = element("p", "problem");
  /** @type {Code | undefined} */
  #code;
  #listing;
  #session;

  /**
   * @param {Context} context
   * @param {(path: number, line: number) => void} goTo
   */
  constructor({ session, palette }, goTo) {
    this.#session = session;
    this.#listing = new Listing(palette, () => {}, "Instructions");
    this.#listing.scroller.onclick = ({ target }) => {
      const row = target instanceof Element && target.closest("[data-index]");
      const instruction =
        row instanceof HTMLElement && this.#code?.instructions[Number(row.dataset.index)];
      if (instruction && instruction.length > FIRST_PATH && getSelection()?.isCollapsed)
        goTo(instruction[FIRST_PATH], instruction[FIRST_LINE]);
    };
    const titles = ["Share", "Samples", "Address", "Instruction", "Line"];
    this.element = element(
      "div",
      "column instructions",
      element("div", "tools", this.#heading, this.#scope),
      this.#problem,
      element("div", "instruction titles", ...titles.map((title) => element("span", {}, title))),
      this.#listing.element,
    );
  }

  /** @param {Measure} measure */
  show(measure) {
    const { places, choices, recording } = this.#session;
    const found = listingOfLine(codeOf(this.#session, measure), choices.file, choices.line);
    const code = found?.code;
    const own = new Set(found?.own);
    const isSame = code === this.#code;
    this.#code = code;
    const instructions = code?.instructions ?? [];
    const heading = code && `${places.shortName(code.place)}: ${counted(code.count, "sample")}`;
    fill(this.#heading, [
      heading ?? "This line has no instructions in the page's busiest functions.",
    ]);
    const isNarrowed = choices.range || choices.thread !== null;
    const scope = recording.isComparison ? "after" : isNarrowed && "in the whole page";
    fill(this.#scope, [code && scope]);
    this.#problem.textContent = code?.problem ?? "";
    const most = instructions.reduce((best, each) => Math.max(best, each[PERIOD]), 1);
    /** @param {Instruction} instruction */
    const heatOf = (instruction) => Math.sqrt(instruction[PERIOD] / most);
    this.#listing.show({
      numbers: instructions.map((_, index) => index + 1),
      marks: instructions.flatMap((each, index) =>
        each[COUNT]
          ? [
              /** @type {[number, string, number]} */ ([
                index + 1,
                "heat",
                0.25 + 0.75 * heatOf(each),
              ]),
            ]
          : [],
      ),
      make(number) {
        const instruction = instructions[number - 1];
        const [address, text, count, period, path, line] = instruction;
        const made = element(
          "div",
          own.has(instruction) ? "instruction of-line" : "instruction",
          element("span", "weight", count > 0 && percent(period, code?.period ?? 0)),
          element("span", "weight", count > 0 && amount(count)),
          element("span", "muted", address.slice(2)),
          element("span", { className: "text", title: text }, text),
          element("span", "muted", line > 0 && `${places.fileName(path)}:${line}`),
        );
        made.dataset.index = String(number - 1);
        made.style.setProperty("--strength", String(heatOf(instruction)));
        return made;
      },
    });
    const hottest = found?.own.reduce((a, b) => (b[PERIOD] > a[PERIOD] ? b : a));
    const number = hottest ? instructions.indexOf(hottest) + 1 : 0;
    if (!isSame) this.#listing.centre(number);
    else if (!this.#listing.scroller.matches(":hover")) this.#listing.reveal(number);
  }
}

/**
 * For a function's details, which is all that code without lines has.
 * @param {Session} session
 * @param {Measure} measure
 * @param {number} place
 */
export function hottestInstructions(session, measure, place) {
  const code = codeOf(session, measure).find((each) => each.place === place);
  if (!code) return null;
  const rows = code.instructions
    .filter((each) => each[COUNT])
    .sort((a, b) => b[PERIOD] - a[PERIOD])
    .slice(0, HOTTEST_INSTRUCTIONS)
    .map(([address, text, count, period]) =>
      withBar(
        element(
          "div",
          { className: "finding", title: `${text}\n${counted(count, "sample")}` },
          element("span", "muted", address.slice(2)),
          element("span", "code", text),
          element("span", "weight muted", percent(period, code.period)),
        ),
        period / code.period,
      ),
    );
  return element(
    "section",
    "findings hottest",
    element("h3", {}, "Hottest instructions, in the whole page"),
    ...rows,
    code.problem && element("p", "muted", code.problem),
  );
}
