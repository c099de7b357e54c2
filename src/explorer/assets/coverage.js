// What a model covers and leaves out.

import { html, nothing } from "explorer/vendor/lit-html.js";
import { boundsOf } from "explorer/words.js";

/** @param {string} title @param {string[]} phrases */
const list = (title, phrases) => html`<section><h2>${title}</h2><ul>${phrases.map((it) => html`<li>${it}</li>`)}</ul></section>`;

/** @param {import("explorer/story.js").About} about @param {import("explorer/story.js").Guide} guide */
export function coverage({ scope }, { covers, leaves_out: leavesOut }) {
  const bounds = boundsOf(scope);
  return html`<div class="coverage">
    ${list("It covers", covers)}${list("It leaves out", leavesOut)}
    ${bounds ? html`<p class="quiet">For <code>--bound</code>: <code>${bounds}</code></p>` : nothing}
  </div>`;
}
