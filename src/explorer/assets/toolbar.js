// Stepping, filters and saving.

import { html, nothing } from "explorer/vendor/lit-html.js";
import { showHelp } from "explorer/help.js";
import { savePage, saveSvg } from "explorer/save.js";
import { figure } from "explorer/words.js";

/** @typedef {import("explorer/session.js").Session} Session */

/** @type {WeakMap<object, string[]>} */
const knownKinds = new WeakMap();

/** The kinds of message and of step in the story. @param {Session["story"]} story */
function kindsIn(story) {
  if (!knownKinds.has(story)) {
    const others = new Set(story.packed.steps.map(([, kind]) => kind));
    others.delete("delivery");
    knownKinds.set(story, [...new Set(story.letters.map((it) => it.kind)), ...others]);
  }
  return knownKinds.get(story) ?? [];
}

/** @param {Session} session */
function filters(session) {
  const { story, filter, rows, causes } = session;
  /** @param {string} label @param {boolean} checked @param {() => void} toggle */
  const box = (label, checked, toggle) => {
    const change = () => {
      toggle();
      session.refilter();
    };
    return html`<label><input type="checkbox" name=${label} .checked=${checked} @change=${change} />${label}</label>`;
  };
  /** @param {Set<string>} hidden */
  const shown = (hidden) => (/** @type {string} */ name) =>
    box(name, !hidden.has(name), () => hidden.delete(name) || hidden.add(name));
  const hidden = story.length + 1 - rows.steps.length;
  return html`<details class="filters">
    <summary>Filter${hidden ? `: ${figure(hidden)} hidden` : ""}</summary>
    <div class="menu">
      <fieldset><legend>Hide</legend>
        ${box("heartbeats", filter.heartbeats, () => (filter.heartbeats = !filter.heartbeats))}
        ${causes ? box("faded steps", filter.bystanders, () => (filter.bystanders = !filter.bystanders)) : nothing}
      </fieldset>
      <fieldset><legend>Show nodes</legend>${story.lanes.map((it) => it.name).map(shown(filter.nodes))}</fieldset>
      <fieldset><legend>Show kinds</legend>${kindsIn(story).map(shown(filter.kinds))}</fieldset>
    </div>
  </details>`;
}

function switchTheme() {
  const { style } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
}

/** @param {Session} session */
export function toolbar(session) {
  const { story, at, focus, rows } = session;
  /** @param {string} id @param {string} face @param {string} title @param {number | undefined} step */
  const jump = (id, face, title, step) => html`<button id=${id} title=${title} aria-label=${title}
    ?disabled=${step === undefined || step === at} @click=${() => session.go(step ?? at)}>${face}</button>`;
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
    <span class="group">
      ${jump("earlier-election", "↑ Election", "Previous election (Shift+E)", session.election(-1))}
      ${jump("later-election", "↓ Election", "Next election (E)", session.election(1))}
    </span>
    <button id="focus" aria-pressed=${focus !== null} title="Fade all that does not lead to this step (C)"
      @click=${() => session.toggleFocus()}>${focus === null ? "Causes" : `Causes of ${figure(focus)}`}</button>
    ${filters(session)}
    <span class="spring"></span>
    <button id="save-svg" title="Save the diagram as SVG" @click=${() => saveSvg(session)}>SVG</button>
    <button id="save-page" title="Save this run as one HTML file" @click=${() => savePage(session)}>HTML</button>
    <button id="theme" title="Light or dark" aria-label="Light or dark" @click=${switchTheme}>◐</button>
    <button id="show-help" title="Words and keys (?)" @click=${showHelp}>Help</button>
  </nav>`;
}
