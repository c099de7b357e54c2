// The toolbar's menus: what to hide, and where to jump.

import { html, nothing } from "explorer/vendor/lit-html.js";
import { clamp } from "explorer/geometry.js";
import { bisect } from "explorer/story.js";
import { figure } from "explorer/words.js";

/** @typedef {import("explorer/session.js").Session} Session */

/** A list in a menu shows this many at most, around the chosen step. */
const MOST_LISTED = 200;

/** Gives the last that it closed. @param {EventTarget | null} keeping A menu that holds this stays open. */
export function closeMenus(keeping) {
  const open = [...document.querySelectorAll(".menu-holder[open]")];
  const closed = open.filter((menu) => !(keeping instanceof Node && menu.contains(keeping)));
  for (const menu of closed) menu.removeAttribute("open");
  return closed.at(-1);
}

/** @param {Session} session */
export function filters(session) {
  const { story, filter, rows, causes } = session;
  const then = (/** @type {() => unknown} */ change) => () => {
    change();
    session.refilter();
  };
  /** @param {string} label @param {boolean} checked @param {() => unknown} toggle */
  const box = (label, checked, toggle) =>
    html`<label><input type="checkbox" name=${label} .checked=${checked} @change=${then(toggle)} />${label}</label>`;
  /** @param {"nodes" | "kinds"} key @param {string[]} names */
  const group = (key, names) => {
    /** @param {string} face @param {string} id @param {string[]} shown */
    const show = (face, id, shown) => html`<button class="link" data-show="${key} ${id}"
      @click=${then(() => (filter[key] = new Set(names.filter((it) => !shown.includes(it)))))}>${face}</button>`;
    const one = (/** @type {string} */ name) => html`<span class="choice">
      ${box(name, !filter[key].has(name), () => filter[key].delete(name) || filter[key].add(name))}
      ${show("only", `only ${name}`, [name])}</span>`;
    return html`<fieldset><legend>Show ${key}: ${show("all", "all", names)} ${show("none", "none", [])}</legend>
      ${names.map(one)}</fieldset>`;
  };
  const hidden = story.length + 1 - rows.steps.length;
  const kinds = [...new Set(story.letters.map((it) => it.kind)), ...[...story.kinds].filter((it) => it !== "delivery")];
  return html`<details class="menu-holder filters">
    <summary>Filter${hidden ? `: ${figure(hidden)} hidden` : ""}</summary>
    <div class="menu">
      <fieldset><legend>Hide</legend>
        ${box("heartbeats", filter.heartbeats, () => (filter.heartbeats = !filter.heartbeats))}
        ${causes ? box("faded steps", filter.bystanders, () => (filter.bystanders = !filter.bystanders)) : nothing}
      </fieldset>
      ${group("nodes", story.lanes.map((it) => it.name))}${group("kinds", kinds)}
    </div>
  </details>`;
}

/** The first step at or after the time that a fault's note begins with.
 * @param {Session["story"]} story @param {string} note */
function stepOfFault({ packed: { micros }, length }, note) {
  const [, amount, unit] = note.match(/^at ([\d.]+) ?(s|ms|µs)/) ?? [];
  const time = Number(amount) * ({ s: 1e6, ms: 1e3 }[unit] ?? 1);
  return Math.min(length, bisect(micros.length, (it) => micros[it] < time) + 1);
}

/** @param {Session} session */
export function jumps(session) {
  const { story, at } = session;
  const time = (/** @type {number} */ step) => {
    const micros = story.packed.micros[step - 1];
    return micros === undefined ? `step ${figure(step)}` : `at ${(micros / 1e6).toFixed(3)} s`;
  };
  const elected = (/** @type {number} */ step) => {
    const lane = story.lanes.find((it) => story.lives[it.id].steps.includes(step) && story.view(it, step).role === "sequencer");
    return lane && `${time(step)}: ${lane.name} wins term ${story.view(lane, step).term}`;
  };
  /** @param {string} title @param {number[]} steps @param {(step: number, place: number) => unknown} words */
  const section = (title, steps, words) => {
    const first = clamp(0, bisect(steps.length, (it) => steps[it] < at) - MOST_LISTED / 2, steps.length - MOST_LISTED);
    const jump = (/** @type {number} */ step) => () => {
      closeMenus(null);
      session.go(step);
    };
    const item = (/** @type {number} */ step, /** @type {number} */ place) =>
      html`<li><button data-step=${step} @click=${jump(step)}>${words(step, first + place)}</button></li>`;
    return steps.length === 0 ? nothing : html`<section data-jumps=${title.split(" ")[0]}><h2>${title} (${figure(steps.length)})</h2>
      <ul class="options">${steps.slice(first, first + MOST_LISTED).map(item)}</ul></section>`;
  };
  const { faults } = story.packed;
  if (story.elections.length + story.crashes.length + faults.length === 0) return nothing;
  return html`<details class="menu-holder jumps"><summary>Jump to</summary><div class="menu">
    ${section("Elections", story.elections, elected)}
    ${section("Crashes", story.crashes, (step) => `${time(step)}: ${story.step(step).words}`)}
    ${section("Faults tried", faults.map((note) => stepOfFault(story, note)), (_, place) => faults[place])}
  </div></details>`;
}
