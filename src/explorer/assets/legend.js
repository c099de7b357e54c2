// What the diagram's marks mean. It lists only those that the run has.

import { html, svg } from "explorer/vendor/lit-html.js";
import { arrow, lostArrow, unknownOrigin } from "explorer/arrows.js";
import { measure } from "explorer/geometry.js";
import { badge, shape, stretch } from "explorer/marks.js";

/**
 * @typedef {import("explorer/session.js").Session} Session
 * @typedef {{words: string, width: number, shapes: unknown}} Item
 */

/** @type {[import("explorer/story.js").Kind, string][]} */
const KINDS = [
  ["timer", "timer"], ["flush", "flush"], ["crash", "crash"],
  ["proposal", "client"], ["order", "operator"], ["local", "other work"],
];
const ROLES = ["follower", "pre-election", "candidate", "sequencer", "down", "unrecorded", "acting", "waiting"];

/** @param {Session} session @returns {Item[]} */
function items({ story, causes }) {
  const { letters, kinds, roles, hasLosses, hasUnsent, explanation, isPipeline } = story;
  /** @param {boolean} isUsed @param {string} words @param {number} width @param {unknown} shapes */
  const item = (isUsed, words, width, shapes) => (isUsed ? [{ words, width, shapes }] : []);
  /** @type {Record<string, string | undefined>} */
  const named = isPipeline ? { flush: "commit", proposal: "new output" } : {};
  return [
    item(letters.some((it) => !it.crosses), "message", 26, svg`<g class="message">${arrow([0, 9], [31, 9], false)}</g>`),
    item(letters.some((it) => it.crosses), "between sites", 26, svg`<g class="message crosses">${arrow([0, 9], [31, 9], true)}</g>`),
    item(hasLosses, "never arrives", 26, svg`<g class="lost">${lostArrow([0, 9], [21, 9])}</g>`),
    item(hasUnsent, "sent by no step shown", 16, svg`<g class="message">${unknownOrigin([8, 9])}</g>`),
    ...KINDS.map(([kind, words]) => item(kinds.has(kind), named[kind] ?? words, 16, shape(kind, 8, 9))),
    ...ROLES.map((role) => item(roles.has(role), role, 10, stretch(role, 5, 1, 17))),
    item(explanation !== null, "decisive step", 16, badge(1, 8, 9)),
    item(causes?.includes(0) ?? false, "played no part", 32, svg`<text class="faint" y="13">faded</text>`),
  ].flat();
}

/** @param {Session} session */
export const legend = (session) => html`<footer class="legend">${items(session).map(
  ({ words, width, shapes }) =>
    html`<span><svg class="diagram" width=${width} height="18" aria-hidden="true">${shapes}</svg>${words}</span>`,
)}</footer>`;

/** The same for a saved diagram. @param {Session} session @param {number} room */
export function drawnLegend(session, room) {
  let [x, y] = [10, 4];
  const shapes = items(session).map(({ words, width, shapes: sample }) => {
    const whole = width + measure(words, "11px") + 18;
    if (x + whole > room) [x, y] = [10, y + 20];
    x += whole;
    return svg`<g class="legend" transform=${`translate(${x - whole},${y})`}>${sample}
      <text class="caption" x=${width + 4} y="13">${words}</text></g>`;
  });
  return { height: y + 24, shapes };
}
