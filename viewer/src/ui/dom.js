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
 * Buttons of which one is pressed, at first the first.
 * @param {string[]} labels
 * @param {(index: number) => void} choose
 */
export function segments(labels, choose) {
  /** @param {number} chosen */
  const press = (chosen) => {
    for (const [index, each] of buttons.entries()) each.ariaPressed = String(index === chosen);
  };
  const buttons = labels.map((label, index) =>
    button(label, () => {
      press(index);
      choose(index);
    }),
  );
  press(0);
  return element("div", { className: "segments", role: "group" }, ...buttons);
}

/**
 * @param {string} label
 * @param {string[]} options
 * @param {(index: number) => void} choose
 */
export function menu(label, options, choose) {
  const select = element("select", { ariaLabel: label, title: label });
  /** @param {number} count */
  const grow = (count) => {
    for (const option of options.slice(select.length, count))
      select.append(element("option", {}, option));
  };
  // Thousands of options take seconds to lay out, so the rest wait until they are wanted.
  grow(FIRST_OPTIONS);
  select.onfocus = select.onpointerdown = () => grow(options.length);
  select.onchange = () => choose(select.selectedIndex);
  return select;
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

/**
 * Runs the action that a key is bound to, unless the key is a shortcut of the browser.
 * @param {KeyboardEvent} event
 * @param {Record<string, () => void>} bindings
 */
export function dispatchKey(event, bindings) {
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(bindings, event.key)) return;
  event.preventDefault();
  event.stopPropagation();
  bindings[event.key]();
}
