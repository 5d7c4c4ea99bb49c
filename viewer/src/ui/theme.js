/** @import { Session } from "../model/session.js" */

const KEY = "sonde-theme";

/**
 * A browser may deny a file its storage, and then the choice lasts only as long as the page.
 * @param {(storage: Storage) => string | null | void} use
 */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

/**
 * Follows the system's theme until the user has chosen one. Returns what switches it.
 * @param {Session} session
 */
export function followTheme(session) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = withStorage((storage) => storage.getItem(KEY));
  const apply = () => {
    const dark = chosen ? chosen === "dark" : system.matches;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    session.restore({ dark });
  };
  system.onchange = apply;
  apply();
  return () => {
    const theme = session.choices.dark ? "light" : "dark";
    chosen = theme;
    withStorage((storage) => storage.setItem(KEY, theme));
    apply();
  };
}
