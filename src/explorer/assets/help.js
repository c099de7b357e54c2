// The legend under the diagram, and the dialog of words and keys.

import { html, svg } from "explorer/vendor/lit-html.js";
import { arrow, lostArrow, unknownOrigin } from "explorer/arrows.js";
import { shape, stretch } from "explorer/marks.js";

const WORDS = [
  ["sequencer", "The elected leader. It alone appends to the log."],
  ["processor", "Counts the acknowledgements, commits, and answers clients."],
  ["term, t2", "One election and its winner's reign. A term should have one sequencer at most."],
  ["pre-election, r2", "A round in which nodes that lost the sequencer agree on one candidate."],
  ["txid, 2:3", "The log entry at index 3, appended in term 2."],
  ["roster", "A log entry that says who votes, and who is in sync and so must acknowledge."],
  ["flush", "A write reaches the disk. A crash loses all that is not flushed."],
  ["commit", "An entry is final, and a client may be told so."],
  ["T", "The failure timeout."],
  ["witness", "Something that a model must be able to reach, or it would prove nothing."],
];

const KEYS = [
  ["↓ ↑", "Step forward or back; so do → ← and J K"],
  ["PgDn PgUp", "Twenty steps"],
  ["Home End", "The first state or the last step"],
  ["V", "The violation"],
  ["E, Shift+E", "The next or previous election"],
  ["C", "Fade all that does not lead to this step"],
  ["H", "Hide or show heartbeats"],
  ["B", "Branch from this step"],
];

export function showHelp() {
  document.querySelector("dialog")?.showModal();
}

/** @param {string[][]} pairs */
const definitions = (pairs) => html`<dl>${pairs.map(([term, words]) => html`<dt>${term}</dt><dd>${words}</dd>`)}</dl>`;

export const help = html`<dialog>
  <h2>Words</h2>${definitions(WORDS)}
  <h2>Keys</h2>${definitions(KEYS)}
  <form method="dialog"><button>Close</button></form>
</dialog>`;

/** @param {string} words @param {number} width @param {unknown} picture */
const item = (words, width, picture) =>
  html`<span><svg class="diagram" width=${width} height="18" aria-hidden="true">${picture}</svg>${words}</span>`;

export const legend = html`<footer class="legend">
  ${item("message", 26, svg`<g class="message">${arrow([0, 9], [31, 9], false)}</g>`)}
  ${item("between sites", 26, svg`<g class="message crosses">${arrow([0, 9], [31, 9], true)}</g>`)}
  ${item("never arrives", 26, svg`<g class="lost">${lostArrow([0, 9], [21, 9])}</g>`)}
  ${item("sent by no step shown", 16, svg`<g class="message">${unknownOrigin([8, 9])}</g>`)}
  ${item("timer", 16, shape("timer", 8, 9))}${item("flush", 16, shape("flush", 8, 9))}
  ${item("crash", 16, shape("crash", 8, 9))}${item("client", 16, shape("proposal", 8, 8))}
  ${item("operator", 16, shape("order", 8, 9))}${item("other work", 10, shape("local", 5, 9))}
  ${["follower", "pre-election", "candidate", "sequencer", "down"].map((role) => item(role, 10, stretch(role, 5, 1, 17)))}
  <span><i class="faint">faded</i>: played no part</span>
</footer>`;
