/** @param {string} text */
function escaped(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * Plain text matches anywhere, whatever its case, and /text/ is a regular expression. `id=13`
 * means that field and that number, so it finds neither `tid=13` nor `id=1337`. Null for an
 * expression that is not valid.
 * @param {string} search
 */
export function patternOf(search) {
  if (/^\/.+\/$/.test(search)) {
    try {
      return new RegExp(search.slice(1, -1), "m");
    } catch {
      return null;
    }
  }
  const field = /^([\w$]+) ?= ?([^= ].*)$/.exec(search);
  if (!field) return new RegExp(escaped(search), "i");
  const ending = /^-?\d\w*$/.test(field[2]) ? "(\\.0+)?(?![\\w.])" : "";
  return new RegExp(`(?<!\\w)${escaped(field[1])} ?= ?"?${escaped(field[2])}${ending}`, "i");
}
