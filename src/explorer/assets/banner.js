// The top of the page: what broke, or how the check stands.

import { html, nothing } from "explorer/vendor/lit-html.js";
import { counted, figure, listed, splitScope } from "explorer/words.js";

/** @typedef {import("explorer/session.js").Session} Session */

/** @param {import("explorer/story.js").Check} check */
export function verdictWords({ verdict, is_whole: isWhole, states, unreached, actions }) {
  if (actions) return `violated in ${counted(actions.length, "step")}`;
  if (verdict === "holds") return `holds in all ${counted(states, "state")}`;
  if (verdict === "violated" && !isWhole) return "violated, but cut off before a path to it was found";
  if (verdict === "violated") return `proves too little: it never reaches ${listed(unreached)}`;
  return `cut off after ${counted(states, "state")}, which is no pass`;
}

/** @param {import("explorer/api.js").Progress} progress @param {() => void} stop */
export const running = ({ states, seconds }, stop) => html`<span class="running">
  <button class="stop" @click=${stop}>Stop</button>
  <progress></progress> ${counted(states, "state")}, ${seconds} s</span>`;

/** @param {Session} session */
function headline({ story, check }) {
  if (story.violation) return story.violation.sentence;
  if (story.packed.failure !== null) return `The run fails ${story.packed.failure}`;
  if (story.length > 0) return `No property is broken in this run of ${counted(story.length, "step")}`;
  return check ? `${story.about.name}: ${verdictWords(check)}` : story.about.name;
}

/** @param {Session} session */
function brokenRule(session) {
  const { story, check } = session;
  const { violation } = story;
  if (!violation) return nothing;
  const isShortest = check?.shortest && check.actions?.join() === story.packed.actions?.join();
  return html`<p><button class="link" @click=${() => session.go(violation.at)}>Step ${figure(violation.at)}</button>
    breaks <b>${violation.property}</b>, the rule that ${violation.says}.
    ${isShortest ? "No path to this is shorter." : nothing}</p>`;
}

/** @param {Session} session */
function checking(session) {
  const { story, check, search } = session;
  if (search) return html`<p>${search.goal}: ${running(search.progress, () => session.stopSearch())}</p>`;
  if (story.violation || !session.trace(0)) return nothing;
  if (check?.actions) {
    return html`<p>The model is ${verdictWords(check)}.
      <button @click=${() => session.openCounterexample()}>Open the counterexample</button></p>`;
  }
  if (check?.is_whole) {
    return story.length > 0 ? html`<p>The model ${verdictWords(check)}.</p>` : nothing;
  }
  return html`<p><button @click=${() => session.checkModel()}>Check the whole model</button></p>`;
}

/** @param {Session} session */
export function banner(session) {
  const { about, climax } = session.story;
  const { summary, bounds } = splitScope(about.scope);
  return html`<header class="banner ${climax === null ? "" : "violated"}">
    <div class="headline">
      <h1 id="sentence">${headline(session)}</h1>
      ${session.isServed ? html`<a href="#">All models</a>` : nothing}
    </div>
    <p class="scope"><b>${[about.name, ...about.changed_bounds].join(" ")}</b>${summary && "."} ${summary}
      ${bounds ? html`<abbr title=${bounds}>Bounds</abbr>` : nothing}</p>
    <div>
      ${brokenRule(session)}${checking(session)}
      ${session.notice ? html`<p class="notice" role="alert">${session.notice}</p>` : nothing}
    </div>
  </header>`;
}
