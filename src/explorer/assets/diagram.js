// The space-time diagram: a lane for each node and a row for each step, with the step in words
// beside it. Only the rows in view are drawn.

import { html, nothing, svg } from "explorer/vendor/lit-html.js";
import { arrows, labels } from "explorer/arrows.js";
import { clamp, fit, measure } from "explorer/geometry.js";
import { badge, lifelines, mark, openingTags, tagOf } from "explorer/marks.js";
import { consequences, listed } from "explorer/words.js";

/**
 * @typedef {import("explorer/session.js").Session} Session
 * @typedef {import("explorer/geometry.js").Geometry} Geometry
 * @typedef {import("explorer/story.js").Step} Step
 */

/** What every part of the drawing needs to know. */
export class Scene {
  /** @param {Session} session @param {Geometry} geometry @param {number} offset @param {number} height */
  constructor({ story, rows, at, causes }, geometry, offset, height) {
    this.story = story;
    this.rows = rows;
    this.at = at;
    this.causes = causes;
    this.geometry = geometry;
    this.height = height;
    const end = rows.steps.length - 1;
    this.first = clamp(0, Math.floor(offset / geometry.row) - 1, end);
    this.last = clamp(0, Math.ceil((offset + height - geometry.head) / geometry.row), end);
    this.y = (/** @type {number} */ row) => geometry.head + (row + 0.5) * geometry.row - offset;
  }

  /** @param {number} step */
  tone(step) {
    return this.causes && !this.causes[step] ? "faded" : "plain";
  }

  /** The side of its lane, as -1 or 1, that the step's arrows leave freer; 0 with no tag.
   * @param {Step} step */
  tagSide(step) {
    if (!tagOf(this.story, step)) return 0;
    const x = this.geometry.x(step.lane);
    if (this.geometry.isCrowded) return x < this.geometry.lanesEnd / 2 ? 1 : -1;
    const side = (/** @type {Step["lane"]} */ lane) =>
      Math.sign(this.geometry.x(lane) - x);
    const pulls = step.sent.filter((it) => this.rows.shows(it)).map((it) => side(it.to));
    if (step.got && this.rows.shows(step.got)) pulls.push(9 * side(step.got.from));
    return pulls.reduce((sum, it) => sum + it, 0) > 0 ? -1 : 1;
  }
}

/** @param {Step} step */
const isUnsent = (step) => step.got !== null && !step.source;

/** A turning point is in bold. @param {Scene} scene @param {Step} step */
function isKey({ story }, step) {
  const tag = tagOf(story, step)?.look;
  const isFault = step.kind === "crash" || isUnsent(step) || step.number === story.climax;
  return isFault || tag === "sequencer" || tag === "candidate" || tag === "roster";
}

/** What the lanes cannot show of the blamed nodes' first state. @param {Scene["story"]} story */
function opening(story) {
  if (!story.hasSites) return [];
  const blamed = story.lanes.filter((lane) => story.violation?.blame.includes(lane.name));
  return blamed.flatMap((lane) => {
    const notes = [...story.view(lane, 0).notes].filter(([label]) => label !== "sequencer");
    return notes.length > 0 ? [`${lane.name}: ${notes.map((note) => note.join(" ")).join(", ")}`] : [];
  });
}

/** @param {Scene} scene @param {number} row @param {(step: number) => void} pick */
function band(scene, row, pick) {
  const { story, geometry, at } = scene;
  const [number, y] = [scene.rows.steps[row], scene.y(row)];
  const step = number ? story.step(number) : null;
  const [cause, effect] = step ? [step.words, listed(consequences(step))] : ["The first state", ""];
  const remark = step && isUnsent(step) ? ["no step shown sent it"] : [];
  const below = [...(step ? remark : opening(story)), effect].filter(Boolean).join("; ");
  const rank = 1 + (story.explanation?.decisive.findIndex((it) => it.step === number) ?? -1);
  const key = story.explanation ? rank > 0 : step !== null && isKey(scene, step);
  const room = geometry.width - geometry.words - 12;
  const font = key ? "700 12px" : "12px";
  const marks = [row % 2 && "odd", number === at && "now", number === story.violation?.at && "broken", rank && "decisive"];
  return svg`<g class=${["row", ...marks, key && "key", scene.tone(number)].filter(Boolean).join(" ")}
      data-step=${number} @click=${() => pick(number)}>
    <title>${effect ? `${cause}; it ${effect}` : cause}</title>
    <rect class="band" x="1" y=${y - geometry.row / 2} width=${geometry.width - 2} height=${geometry.row} />
    ${rank ? badge(rank, geometry.lanesEnd + 12, y) : nothing}
    <text class="number" x=${geometry.words - 7} y=${y + 4}>${number}</text>
    <text class="cause" x=${geometry.words} y=${below ? y - 2.5 : y + 4}>${fit(cause, room, font)}</text>
    <text class="effect" x=${geometry.words} y=${y + 11}>${fit(below, room, "12px")}</text>
  </g>`;
}

/** A frame around the chosen step, or a line where it is hidden. @param {Scene} scene */
function cursor({ rows, geometry, at, y }) {
  const row = rows.rowOf(at);
  const height = Number.isInteger(row) ? geometry.row : 1;
  return svg`<rect class="cursor" x="1" y=${y(row) - height / 2} width=${geometry.width - 2} height=${height} rx="3" />`;
}

/** A bracket under the step that breaks a property, across the nodes to blame. @param {Scene} scene */
function breach({ story: { violation }, rows, geometry, y }) {
  if (!violation) return nothing;
  const xs = rows.lanes.filter((it) => violation.blame.includes(it.name)).map((it) => geometry.x(it));
  if (xs.length === 0) return nothing;
  const level = y(Math.floor(rows.rowOf(violation.at)) + 0.5) + 8;
  const [left, right] = [Math.min(...xs), Math.max(...xs)];
  const text = `${violation.property} is broken`;
  const half = measure(text, "700 11px") / 2 + 8;
  const middle = Math.max(half + 2, (left + right) / 2);
  return svg`<g class="breach">
    <path d=${`M${left},${level}H${right}${xs.map((x) => `M${x},${level + 1}v-11`).join("")}`} />
    <rect x=${middle - half} y=${level - 8} width=${2 * half} height="16" rx="3" />
    <text x=${middle} y=${level + 4}>${text}</text></g>`;
}

/** The sites and the lanes' names.
 * @param {Geometry} geometry @param {Step["lane"][]} lanes @param {string[]} blamed
 * @param {(site: string) => string} title @param {string} caption */
export function heading(geometry, lanes, blamed, title, caption) {
  const site = (/** @type {Geometry["sites"][0]} */ { name, left, middle, right }) => svg`
    <rect class="site" x=${left} y="2" width=${right - left} height=${geometry.head - 2} />
    <text class="site-name" x=${middle} y="15">${fit(title(name), right - left, "11px")}</text>`;
  const lane = (/** @type {Step["lane"]} */ it) => {
    const { text, half } = geometry.nameOf(it);
    const [y, angle] = geometry.isTurned ? [geometry.head - 3 - half, -90] : [31, 0];
    return svg`<g class="lane ${blamed.includes(it.name) ? "blamed" : ""}"
        transform=${`translate(${geometry.x(it)},${y}) rotate(${angle})`}>
      <title>${it.name}${it.standby ? ", a standby" : ""}</title>
      <rect x=${-half} y="-10" width=${2 * half} height="20" rx="4" /><text y="4.5">${text}</text></g>`;
  };
  return svg`<rect class="paper" width=${geometry.width} height=${geometry.head} />
    ${geometry.sites.map(site)}${lanes.map(lane)}
    <text class="caption" x=${geometry.words} y=${geometry.head - 9}>${caption}</text>`;
}

/** @param {Scene} scene @param {(step: number) => void} pick */
export function drawnRun(scene, pick) {
  const { story, rows, geometry, first, last, height } = scene;
  const inView = Array.from({ length: last - first + 1 }, (_, it) => first + it);
  const steps = inView.filter((row) => row > 0).map((row) => story.step(rows.steps[row]));
  const title = (/** @type {string} */ site) => (story.hasSites ? `site ${site}` : story.isPipeline ? `${site} stage` : "");
  const caption = `Time runs down. ${story.explanation ? "Decisive steps are numbered." : "Turning points are in bold."}`;
  return svg`<rect class="paper" width=${geometry.width} height=${height} />
    ${geometry.sites.map(({ left, right }) => svg`<rect class="site" x=${left} width=${right - left} height=${height} />`)}
    ${inView.map((row) => band(scene, row, pick))}
    ${cursor(scene)}
    <g class="ink">
      ${lifelines(scene)}${arrows(scene, steps)}${labels(scene, steps)}
      ${steps.map((step) => mark(scene, step))}${first === 0 ? openingTags(scene) : nothing}${breach(scene)}
    </g>
    ${heading(geometry, rows.lanes, story.violation?.blame ?? [], title, caption)}`;
}

/** @param {Scene} scene @param {(step: number) => void} pick */
export const diagram = (scene, pick) => html`<svg class="diagram" width=${scene.geometry.width} height=${scene.height}
  role="img" aria-label="Space-time diagram of ${scene.story.about.name}">${drawnRun(scene, pick)}</svg>`;
