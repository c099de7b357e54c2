// Two stages of a pipeline: what the upstream has put out, and what the downstream has made of it.

import { nothing, svg } from "explorer/vendor/lit-html.js";
import { arrow } from "explorer/arrows.js";

/**
 * @typedef {import("explorer/picture.js").Stages} Stages
 * @typedef {{text: string, look: string, note?: string}} Cell
 */

export const STAGES_HEIGHT = 104;
const CELL = 50;

/** The model keeps no committed entry, so they are gathered from the steps that commit.
 * @param {import("explorer/story.js").Story} story @param {Stages[]} states @returns {Cell[]} */
function committed(story, states) {
  return states.slice(1).flatMap((state, before) => {
    if (story.step(before + 1).kind !== "flush") return [];
    const [output] = states[before].uncommitted;
    const isDropped = output !== null && state.taken.length === states[before].taken.length;
    return [{ text: output ?? "start", look: "committed", note: isDropped ? "dropped" : "" }];
  });
}

/** @param {string} title @param {Cell[]} cells @param {number} x @param {number} y */
function row(title, cells, x, y) {
  const cell = (/** @type {Cell} */ { text, look, note }, /** @type {number} */ place) => {
    const left = x + 78 + place * CELL;
    return svg`<g class="cell ${look}"><rect x=${left} y=${y - 14} width=${CELL - 6} height="20" rx="3" />
      <text x=${left + CELL / 2 - 3} y=${y}>${text}</text>
      ${note ? svg`<text class="tick" x=${left + CELL / 2 - 3} y=${y + 16}>${note}</text>` : nothing}</g>`;
  };
  return svg`<g data-row=${title}><text x=${x} y=${y}>${title}</text>${cells.map(cell)}</g>`;
}

/** @param {import("explorer/story.js").Story} story @param {Stages[]} states Up to the chosen step.
 * @param {number} width */
export function stagesPicture(story, states, width) {
  const { outputs, uncommitted, taken } = states[states.length - 1];
  const made = outputs.map(({ name, made: isMade, dropped }) => ({
    text: name,
    look: isMade ? "committed" : "absent",
    note: isMade ? (dropped ? "freed" : "") : "not yet",
  }));
  const waiting = uncommitted.map((output) => ({ text: output ?? "start", look: "uncommitted" }));
  const given = taken.map((text, place) =>
    text === outputs[place]?.name
      ? { text, look: "taken" }
      : { text, look: "wrong", note: taken.indexOf(text) < place ? "again" : "too soon" },
  );
  const [split, bottom] = [270, STAGES_HEIGHT - 10];
  return svg`<rect class="site" x="6" y="5" width=${split - 12} height=${bottom} rx="6" />
    <text class="title" x="16" y="21">Upstream stage</text>${row("outputs", made, 16, 46)}
    <g class="message crosses">${arrow([split - 4, 42], [split + 44, 42], false)}</g>
    <rect class="site" x=${split + 40} y="5" width=${width - split - 46} height=${bottom} rx="6" />
    <text class="title" x=${split + 50} y="21">Downstream stage</text>
    <text class="caption" x=${split + 190} y="21">Solid entries are committed. A failover may lose dashed ones.</text>
    ${row("log", [...committed(story, states), ...waiting], split + 50, 44)}${row("application", given, split + 50, 79)}`;
}
