/** @typedef {Node | string | false | null | undefined} Child */

const FIRST_OPTIONS = 100;

/**
 * Makes an element. Strings become text nodes, never markup: that is what keeps the names in a
 * recording harmless.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} [properties] A string is the class.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, typeof properties === "string" ? { className: properties } : properties);
  fill(made, children);
  return made;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} [title]
 */
export function button(label, onclick, title = "") {
  return element("button", { type: "button", onclick, title }, label);
}

/**
 * Text that leads somewhere else in the page.
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} [title]
 */
export function link(label, onclick, title = "") {
  const made = button(label, onclick, title);
  made.className = "link";
  return made;
}

/** Buttons of which one is pressed. */
export class Segments {
  #buttons;

  /**
   * @param {string[]} labels
   * @param {(index: number) => void} choose
   */
  constructor(labels, choose) {
    this.#buttons = labels.map((label, index) => button(label, () => choose(index)));
    this.element = element("div", { className: "segments", role: "group" }, ...this.#buttons);
  }

  /** @param {number | boolean} chosen */
  press(chosen) {
    for (const [index, each] of this.#buttons.entries())
      each.ariaPressed = String(index === Number(chosen));
  }
}

export class Menu {
  /** @type {string[]} */
  #options = [];

  /**
   * @param {string} label
   * @param {(index: number) => void} choose
   * @param {() => void} leave Gives the focus away once the mouse has chosen.
   */
  constructor(label, choose, leave) {
    const select = element("select", { ariaLabel: label, title: label });
    let isSteppedThrough = false;
    select.onfocus = () => this.#grow(this.#options.length);
    select.onpointerdown = () => {
      isSteppedThrough = false;
      this.#grow(this.#options.length);
    };
    select.onkeydown = ({ key }) => {
      isSteppedThrough = key.startsWith("Arrow");
    };
    select.onchange = () => {
      choose(select.selectedIndex);
      if (!isSteppedThrough) leave();
    };
    this.element = select;
  }

  /**
   * @param {string[]} options
   * @param {number} chosen
   */
  show(options, chosen) {
    if (options.join("\n") !== this.#options.join("\n")) fill(this.element, []);
    this.#options = options;
    // Thousands of options take seconds to lay out, so the rest wait until they are wanted.
    this.#grow(Math.max(FIRST_OPTIONS, chosen + 1));
    this.element.selectedIndex = chosen;
  }

  /** @param {number} count */
  #grow(count) {
    for (const option of this.#options.slice(this.element.length, count))
      this.element.append(element("option", {}, option));
  }
}

/**
 * Text over a bar that fills a share of the element.
 * @template {HTMLElement} Target
 * @param {Target} target
 * @param {number} share
 */
export function withBar(target, share) {
  target.classList.add("bar");
  target.style.setProperty("--share", `${Math.min(share || 0, 1) * 100}%`);
  return target;
}

/** @typedef {Record<string, () => void>} Bindings A letter stands for its capital too. */

/**
 * Runs the action that a key is bound to, unless the key is a shortcut of the browser.
 * @param {KeyboardEvent} event
 * @param {Bindings} bindings
 */
export function dispatchKey(event, bindings) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(bindings, key)) return;
  event.preventDefault();
  event.stopPropagation();
  bindings[key]();
}
