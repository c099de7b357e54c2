// The state after the chosen step, with what the step changed.

import { html, nothing } from "explorer/vendor/lit-html.js";
import { logs } from "explorer/logs.js";
import { consequences, counted, figure, listed } from "explorer/words.js";

/** @typedef {import("explorer/story.js").Story} Story */

/** @param {string} now @param {string} before */
const value = (now, before) => (now === before ? now : html`<mark><del>${before}</del> ${now}</mark>`);

/** @param {import("explorer/logs.js").Change} node @param {boolean} isBlamed @param {boolean} hasBallot */
function nodeRows({ name, now, before }, isBlamed, hasBallot) {
  const notes = (/** @type {typeof now} */ view) => [
    ...(view.processor ? ["processor"] : []),
    ...[...view.notes].map((note) => note.join(": ")),
  ];
  const old = notes(before);
  const more = notes(now).map((note, place) => [place ? " · " : "", old.includes(note) ? note : html`<mark>${note}</mark>`]);
  const term = (/** @type {typeof now} */ view) => (view.role === "unrecorded" && view.term === 0 ? "–" : String(view.term));
  const ballot = html`<td class="term">${value(term(now), term(before))}</td>
    <td class="vote">${value(now.vote ?? "–", before.vote ?? "–")}</td>`;
  return html`<tbody data-node=${name}>
    <tr>
      <th><span class=${isBlamed ? "blamed" : ""}>${name}</span></th>
      <td class="role-of ${now.role}">${value(now.role, before.role)}</td>
      ${hasBallot ? ballot : nothing}
      <td class="notes">${more}</td>
    </tr></tbody>`;
}

/** @param {Story} story @param {number} at */
function stepWords(story, at) {
  if (at === 0) return html`<p id="step">The first state.</p>`;
  const step = story.step(at);
  const effect = listed(consequences(step));
  const origin = step.got && !step.source ? " No step of this run sent that message." : "";
  const crossings = html`<p id="crossings" class="quiet">Between sites so far: ${counted(story.crossings[at], "message")},
    ${figure(story.chains[at])} in a row on the way here.</p>`;
  return html`<p id="step">${step.words}${effect ? `; it ${effect}` : ""}.${origin}</p>
    ${story.hasSites ? crossings : nothing}`;
}

/** @param {Story} story @param {number} at */
function properties(story, at) {
  const chip = (/** @type {ReturnType<Story["truths"]>[0]} */ { name, says, witness, holds, changed }) => {
    const looks = witness ? ["◇ not yet:", "◆"] : ["✗ broken:", "✓"];
    const state = (witness ? ["unreached", "reached"] : ["broken", "holds"])[Number(holds)];
    return html`<li class="${state} ${changed ? "changed" : ""}" data-property=${name} title="${state}: ${says}"
      >${looks[Number(holds)]} ${name}</li>`;
  };
  const parting = story.packed.divergences.find((it) => it.at !== null && it.at <= at);
  if (parting) return html`<section id="properties"><h2>Properties</h2><p>Not judged: the run has diverged.</p></section>`;
  const truths = story.truths(at);
  const others = truths.flatMap((it) => it.violation ?? []).filter((it) => it.sentence !== story.violation?.sentence);
  return html`<section id="properties"><h2>Properties, in this run up to here</h2>
    <ul>${truths.map(chip)}</ul>
    ${others.map((it) => html`<p><b>${it.property}</b>: ${it.sentence}.</p>`)}
  </section>`;
}

/** @param {import("explorer/session.js").Session} session */
export function inspector({ story, at, rows }) {
  const nodes = story.lanes.map((it) => ({ name: it.name, now: story.view(it, at), before: story.view(it, at - 1) }));
  const micros = story.packed.micros[at - 1];
  const time = micros === undefined ? "" : `, at ${(micros / 1e6).toFixed(6)} s`;
  const isHidden = !Number.isInteger(rows.rowOf(at));
  return html`<div class="inspector">
    <section aria-live="polite">
      <h2>Step ${figure(at)}${time}${isHidden ? html` <span class="key">hidden by the filter</span>` : nothing}</h2>
      ${stepWords(story, at)}
    </section>
    <section id="nodes"><h2>Nodes after it <span class="key"><mark>just changed</mark></span></h2>
      <table class="nodes">
        <thead><tr><th></th><th>role</th>${story.hasSites ? html`<th>term</th><th>vote</th>` : nothing}<th></th></tr></thead>
        ${nodes.map((node) => nodeRows(node, story.violation?.blame.includes(node.name) ?? false, story.hasSites))}
      </table>
    </section>
    ${logs(nodes)}${properties(story, at)}
  </div>`;
}
