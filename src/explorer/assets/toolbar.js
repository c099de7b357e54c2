// Stepping, filters and saving.

import { html } from "explorer/vendor/lit-html.js";
import { showHelp } from "explorer/help.js";
import { filters, jumps } from "explorer/menus.js";
import { savePage, saveSvg } from "explorer/save.js";
import { themeButton } from "explorer/theme.js";
import { figure } from "explorer/words.js";

/** @typedef {import("explorer/session.js").Session} Session */

/** @param {Session} session */
export function toolbar(session) {
  const { story, at, focus, rows } = session;
  /** @param {string} id @param {string} face @param {string} title @param {number} step */
  const jump = (id, face, title, step) => html`<button id=${id} title=${title} aria-label=${title}
    ?disabled=${step === at} @click=${() => session.go(step)}>${face}</button>`;
  const typed = (/** @type {{target: HTMLInputElement}} */ { target }) => {
    session.go(Math.trunc(target.valueAsNumber) || 0);
    target.value = String(session.at);
  };
  return html`<nav class="toolbar">
    <span class="group">
      ${jump("first", "⇤", "First state (Home)", 0)}
      ${jump("back", "↑", "Step back (↑)", rows.moved(at, -1))}
      ${jump("forward", "↓", "Step forward (↓)", rows.moved(at, 1))}
      ${jump("last", "⇥", "Last step (End)", story.length)}
    </span>
    <label>step <input id="at" type="number" min="0" max=${story.length} .value=${String(at)} @change=${typed} />
      of <span id="length">${figure(story.length)}</span></label>
    ${jumps(session)}
    <button id="focus" aria-pressed=${focus !== null} title="Fade all that does not lead to this step (C)"
      @click=${() => session.toggleFocus()}>${focus === null ? "Causes" : `Causes of ${figure(focus)}`}</button>
    ${filters(session)}
    <span class="spring"></span>
    <button id="save-svg" title="Save the diagram as SVG" @click=${() => saveSvg(session)}>SVG</button>
    <button id="save-page" title="Save this run as one HTML file" @click=${() => savePage(session)}>HTML</button>
    ${themeButton}
    <button id="show-help" title="Words and keys (?)" @click=${showHelp}>Help</button>
  </nav>`;
}
