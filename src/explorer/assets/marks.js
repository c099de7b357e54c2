// What stands on a lane: its role, and a mark for each step. Shapes carry the meaning.

import { nothing, svg } from "explorer/vendor/lit-html.js";
import { measure } from "explorer/geometry.js";

/**
 * @typedef {import("explorer/diagram.js").Scene} Scene
 * @typedef {import("explorer/story.js").Step} Step
 */

const SHAPES = {
  delivery: svg`<circle class="solid" r="4.5" />`,
  local: svg`<rect class="hollow" x="-3" y="-3" width="6" height="6" />`,
  timer: svg`<circle class="hollow" r="7" /><path class="hands" d="M0,-4.5V0H3.5" />`,
  flush: svg`<path class="hollow" d="M-6,-4a6,2.5 0 0 1 12,0v8a6,2.5 0 0 1 -12,0z" />
    <path class="hands" d="M-6,-4a6,2.5 0 0 0 12,0" />`,
  crash: svg`<path class="bolt" d="M4,-12L-7,2H-1L-4,12L7,-3H1Z" />`,
  proposal: svg`<path class="solid" d="M-7,-5H7L0,7Z" />`,
  order: svg`<path class="solid" d="M0,-7L7,0L0,7L-7,0Z" />`,
};

/** @param {import("explorer/story.js").Kind} kind @param {number} x @param {number} y */
export const shape = (kind, x, y) =>
  svg`<g class="mark" transform=${`translate(${x},${y})`}>${SHAPES[kind]}</g>`;

/** Numbers a decisive step. @param {number} rank @param {number} x @param {number} y */
export const badge = (rank, x, y) =>
  svg`<g class="badge"><circle cx=${x} cy=${y} r="8" /><text x=${x} y=${y + 4}>${rank}</text></g>`;

/** @param {string} role @param {number} x @param {number} top @param {number} bottom */
export function stretch(role, x, top, bottom) {
  return ["sequencer", "candidate", "acting"].includes(role)
    ? svg`<rect class="role ${role}" x=${x - 3.5} y=${top} width="7" height=${bottom - top} />`
    : svg`<path class="role ${role}" d=${`M${x},${top}V${bottom}`} />`;
}

/** Each lane in view, as stretches of one role. @param {Scene} scene */
export function lifelines({ story, rows, geometry, first, last, y }) {
  return rows.lanes.map((lane) => {
    const role = (/** @type {number} */ row) => story.view(lane, rows.steps[row]).role;
    const stretches = [];
    for (let begin = first, row = first + 1; row <= last + 1; row++) {
      if (row <= last && role(row) === role(begin)) continue;
      const [top, bottom] = [y(begin === first ? first - 0.5 : begin), y(row > last ? last + 0.7 : row)];
      stretches.push(stretch(role(begin), geometry.x(lane), top, bottom));
      begin = row;
    }
    return stretches;
  });
}

/** @param {import("explorer/story.js").View} view */
function roleTag({ role, term }) {
  const hasTerm = term > 0 && ["follower", "candidate", "sequencer"].includes(role);
  return { look: role, text: hasTerm ? `${role} t${term}` : role };
}

/** @param {{look: string, text: string}} tag @param {number} x @param {number} y
 * @param {number} side Left of `x` if -1, on it if 0, and right of it if 1. */
export function pill({ look, text }, x, y, side) {
  const width = measure(text, "600 10px") + 10;
  const middle = x + side * (11 + width / 2);
  return svg`<g class="tag ${look}">
    <rect x=${middle - width / 2} y=${y - 7.5} width=${width} height="15" rx="7.5" />
    <text x=${middle} y=${y + 3.5}>${text}</text></g>`;
}

/** Names a new role, term, roster or commit. @param {import("explorer/story.js").Story} story @param {Step} step */
export function tagOf(story, { lane, number }) {
  const [before, now] = [story.view(lane, number - 1), story.view(lane, number)];
  if (now.role !== before.role) return roleTag(now);
  if (now.term !== before.term) return { look: "term", text: `term ${now.term}` };
  const end = now.log.at(-1);
  if (now.role === "sequencer" && end?.roster && end.index > Math.max(before.commit, before.log.at(-1)?.index ?? 0)) {
    return { look: "roster", text: "new roster" };
  }
  return now.commit > before.commit ? { look: "commit", text: `commit ${now.commit}` } : null;
}

/** @param {Scene} scene @param {Step} step */
export function mark(scene, step) {
  const [x, y] = [scene.geometry.x(step.lane), scene.y(scene.rows.rowOf(step.number))];
  const tag = tagOf(scene.story, step);
  return svg`<g class=${scene.tone(step.number)}>
    ${shape(step.kind, x, y)}${tag ? pill(tag, x, y, scene.tagSide(step)) : nothing}</g>`;
}

/** Who is what in the first state. @param {Scene} scene */
export function openingTags({ story, rows, geometry, y }) {
  return rows.lanes.map((lane) => {
    const view = story.view(lane, 0);
    const processor = view.processor && { look: "term", text: "processor" };
    const tag = ["follower", "log"].includes(view.role) ? processor : roleTag(view);
    return tag && !(geometry.isCrowded && ["down", "unrecorded"].includes(view.role)) ? pill(tag, geometry.x(lane), y(0), 0) : nothing;
  });
}
