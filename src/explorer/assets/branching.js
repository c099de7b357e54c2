// What else could happen after the chosen step.

import { html, nothing } from "explorer/vendor/lit-html.js";
import { counted, figure } from "explorer/words.js";

/** @typedef {import("explorer/session.js").Session} Session */

const DEFAULT_SERVER = "http://127.0.0.1:4747/";

/** @param {Session} session */
function seeker(session) {
  const { properties } = session.story.packed;
  const invariants = properties.filter((it) => !it.witness).map((it) => it.name);
  const goals = [
    { goal: "a violation", sought: invariants },
    ...properties.map(({ name, witness }) => ({
      goal: `${witness ? "a witness" : "a violation"} of ${name}`,
      sought: [name],
    })),
  ];
  const submit = (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
    event.preventDefault();
    const { sought, goal } = goals[Number(new FormData(event.target).get("goal"))];
    session.seek(sought, goal);
  };
  return html`<form class="seeker" @submit=${submit}>
    <button id="seek">Find a path to</button>
    <select name="goal" aria-label="What to seek">
      ${goals.map(({ goal }, place) => html`<option value=${place} data-goal=${goal}>${goal}</option>`)}
    </select>
  </form>`;
}

/** @param {Session} session */
export function branching(session) {
  const { story, at, offers } = session;
  const { about, actions } = story.packed;
  if (!actions) return html`<p class="branching quiet">This run is a record, so it cannot be branched.</p>`;
  if (!session.isServed) {
    const link = session.link({ model: about.name, bounds: about.changed_bounds, actions });
    return html`<p class="branching quiet">A saved page can step, but branching needs the server. Run
      <code>diarchy explore</code>, then <a id="served" href="${DEFAULT_SERVER}${link}">open this step there</a>.</p>`;
  }
  const offer = (/** @type {import("explorer/api.js").Offer} */ { name, sentence }) => html`<li>
    <button data-action=${name} @click=${() => session.branch(name)}
      >${sentence}${name === actions[at] ? html` <b>(next in this run)</b>` : nothing}</button></li>`;
  return html`<details class="branching" ?open=${story.climax === null}>
    <summary>Branch from step ${figure(at)}${offers ? `: ${counted(offers.length, "action")} possible` : ""}</summary>
    ${seeker(session)}
    <ul class="offers options">${offers?.length === 0 ? html`<li class="quiet">Nothing more can happen.</li>` : offers?.map(offer)}</ul>
  </details>`;
}
