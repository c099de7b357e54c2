// The dialog of words and keys.

import { html, nothing } from "explorer/vendor/lit-html.js";

const WORDS = [
  ["sequencer", "The elected leader, as in Raft. It alone appends to the log."],
  ["processor", "Counts the acknowledgements, commits, and answers clients."],
  ["term, t2", "One election and its winner's reign. A term should have one sequencer at most."],
  ["pre-election, r2", "A round in which nodes that lost the sequencer agree on one candidate."],
  ["txid, 2:3", "The log entry at index 3, appended in term 2."],
  ["roster", "A log entry that says who votes, and who is in sync and so must acknowledge."],
  ["in sync", "The nodes that every commit waits for. A node that falls silent or lags is dropped from them."],
  ["flush", "A write reaches the disk. A crash loses all that is not flushed."],
  ["commit", "An entry is final, and a client may be told so."],
  ["T", "The failure timeout."],
  ["guard", "A condition that the proof requires of a step, such as that a node's term never falls."],
  ["lease, ttl", "The right of one controller to act, for a time to live after each renewal."],
  ["witness", "Something that a model must be able to reach, or it would prove nothing."],
];

const KEYS = [
  ["↓ ↑", "Step forward or back; so do → ← and J K"],
  ["PgDn PgUp", "Twenty steps"],
  ["Home End", "The first state or the last step"],
  ["V", "The step that the headline is about"],
  ["D, E, X", "The next decisive step, election or crash; with Shift, the previous"],
  ["G", "List the elections, crashes and faults"],
  ["C", "Fade all that does not lead to this step"],
  ["H", "Hide or show heartbeats"],
  ["B", "Branch from this step"],
  ["Esc", "Close a menu"],
];

export function showHelp() {
  document.querySelector("dialog")?.showModal();
}

/** @param {string[][]} pairs */
const definitions = (pairs) => html`<dl>${pairs.map(([term, words]) => html`<dt>${term}</dt><dd>${words}</dd>`)}</dl>`;

/** @param {boolean} hasKeys */
export const help = (hasKeys) => html`<dialog>
  <h2>Words</h2>${definitions(WORDS)}
  ${hasKeys ? html`<h2>Keys</h2>${definitions(KEYS)}` : nothing}
  <form method="dialog"><button>Close</button></form>
</dialog>`;
