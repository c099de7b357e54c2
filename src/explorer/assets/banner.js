// The top of the page: what broke and why, or how the check stands.

import { html, nothing } from "explorer/vendor/lit-html.js";
import { coverage } from "explorer/coverage.js";
import { headline, unbroken, verdictWords } from "explorer/headline.js";
import { counted, figure, summaryOf } from "explorer/words.js";

/** @typedef {import("explorer/session.js").Session} Session */

/** @param {import("explorer/api.js").Progress} progress @param {() => void} stop */
export const running = ({ states, seconds }, stop) => html`<span class="running">
  <button class="stop" @click=${stop}>Stop</button>
  <progress></progress> ${counted(states, "state")}, ${seconds} s</span>`;

/** @param {Session} session @param {number} step */
const stepLink = (session, step) =>
  html`<button class="link" @click=${() => session.go(step)}>${step ? `Step ${figure(step)}` : "At first"}</button>`;

/** @param {Session} session */
function shortness({ story, check, found }) {
  const path = [found, check].find((it) => it?.actions?.join() === story.packed.actions?.join());
  if (!path?.actions) return nothing;
  const from = path === found && found.from > 0 ? ` from step ${figure(found.from)}` : "";
  return path.shortest ? `No path${from} is shorter.` : `A shorter path${from} may exist.`;
}

/** @param {Session} session */
function outcome(session) {
  const { witness, violation, explanation } = session.story;
  const broken = violation && html`breaks <b>${violation.property}</b>, the rule that ${violation.says}.`;
  if (witness) {
    return html`<p id="rule">${stepLink(session, witness.at)} reaches the witness <b>${witness.name}</b>.
      ${shortness(session)} ${violation ? html`${stepLink(session, violation.at)} ${broken}` : nothing}</p>`;
  }
  if (!explanation) return nothing;
  const moment = (/** @type {import("explorer/explanation.js").Moment} */ { step, words }) =>
    html`<li><span>${stepLink(session, step)}: ${words}.</span></li>`;
  return html`<ol class="decisive">${explanation.decisive.map(moment)}</ol>
    <p id="rule">That ${broken} ${shortness(session)} <i>${explanation.remedy ?? nothing}</i></p>`;
}

/** @param {Session} session */
function divergences(session) {
  const { divergences: all, failure } = session.story.packed;
  if (all.length === 0) return nothing;
  const one = (/** @type {typeof all[0]} */ { at, sentence }) =>
    at === null ? html`It is cut short: ${sentence}. ` : html`${stepLink(session, at)}: ${sentence}. `;
  return html`<p id="diverged">${all.map(one)} Open it with the release that recorded it.
    ${failure === null ? nothing : `When it was saved, it failed ${failure}.`}</p>`;
}

/** @param {Session} session */
function checking(session) {
  const { story, check, search } = session;
  if (search) return html`<p>${search.goal}: ${running(search.progress, () => session.stopSearch())}</p>`;
  if (story.violation || !story.packed.actions) return nothing;
  /** @param {string} id @param {string} face @param {() => void} press */
  const button = (id, face, press) => (session.isServed ? html`<button id=${id} @click=${press}>${face}</button>` : nothing);
  const again = button("check", "Check the whole model", () => session.checkModel());
  if (!check) return html`<p id="verdict">The model has not been checked. ${again}</p>`;
  if (check.actions) {
    return html`<p id="verdict">The model is ${verdictWords(check)}.
      ${button("open", "Open the counterexample", () => session.openCounterexample())}</p>`;
  }
  if (check.verdict === "holds") return story.length > 0 ? html`<p id="verdict">The model ${verdictWords(check)}.</p>` : nothing;
  const rest = story.witness ? `The check: ${verdictWords(check)}.` : `${unbroken(story)}, which says nothing of other runs.`;
  return html`<p id="verdict">${story.length > 0 ? rest : nothing} ${check.is_whole ? nothing : again}</p>`;
}

/** @param {Session} session */
export function banner(session) {
  const { story } = session;
  const { about, guide, actions } = story.packed;
  const [{ tone, words }, summary] = [headline(session), summaryOf(about.scope)];
  const covers = html`<details class="menu-holder covers"><summary>What it covers</summary>
    <div class="menu">${coverage(about, guide)}</div></details>`;
  return html`<header class="banner ${tone}">
    <div class="headline">
      <div class="scope"><b>${[about.name, ...about.changed_bounds].join(" ")}</b>${summary && "."} ${summary}</div>
      ${actions && story.length > 0 ? covers : nothing}
      ${session.isServed ? html`<a href="#">All models</a>` : nothing}
    </div>
    <h1 id="headline">${words}</h1>
    ${outcome(session)}${divergences(session)}${checking(session)}
    ${session.notice ? html`<p class="notice" role="alert">${session.notice}</p>` : nothing}
  </header>`;
}
