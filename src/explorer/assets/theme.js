// Light or dark. The browser remembers the choice, and a saved page opens as it was saved.

import { html } from "explorer/vendor/lit-html.js";

const KEY = "diarchy-theme";
const { style } = document.documentElement;

/** A browser may refuse storage, as some do for a file. @param {() => void} use */
function withStorage(use) {
  try {
    use();
  } catch {
    // The choice then lasts until the page is reloaded.
  }
}

/** @param {string | undefined} saved What a saved page was saved with. */
export function restoreTheme(saved) {
  style.colorScheme = saved ?? "";
  withStorage(() => (style.colorScheme = sessionStorage.getItem(KEY) ?? (saved || localStorage.getItem(KEY)) ?? ""));
}

export const chosenTheme = () => style.colorScheme;

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
  withStorage(() => [sessionStorage, localStorage].forEach((it) => it.setItem(KEY, style.colorScheme)));
}

export const themeButton = html`<button id="theme" title="Light or dark" aria-label="Light or dark"
  @click=${switchTheme}>◐</button>`;
