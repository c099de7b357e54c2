// Messages in the diagram. A row delivers one message at most, and its label sits on the row's
// upper edge, where no other label and no mark can be.

import { nothing, svg } from "explorer/vendor/lit-html.js";
import { clamp, measure } from "explorer/geometry.js";

/**
 * @typedef {import("explorer/diagram.js").Scene} Scene
 * @typedef {import("explorer/story.js").Step} Step
 * @typedef {import("explorer/story.js").Letter} Letter
 * @typedef {[number, number]} Point
 */

/** More arrows than this, passing through the view, would only blacken it. */
const MOST_PASSING = 150;
const LABEL_FONT = "600 11px";

/** A message between sites has a double head.
 * @param {Point} from @param {Point} to @param {boolean} crosses */
export function arrow([x1, y1], [x2, y2], crosses) {
  const length = Math.hypot(x2 - x1, y2 - y1);
  const [dx, dy] = [(x2 - x1) / length, (y2 - y1) / length];
  /** @param {number} back @param {number} side */
  const near = (back, side) => `${x2 - dx * back - dy * side},${y2 - dy * back + dx * side}`;
  /** @param {number} back */
  const head = (back) => `M${near(back, 0)}L${near(back + 8, 3.6)}L${near(back + 8, -3.6)}Z`;
  return svg`<path class="shaft" d=${`M${x1},${y1}L${near(10, 0)}`} />
    <path class="head" d=${head(6) + (crosses ? head(13) : "")} />`;
}

/** Where a message that no step has sent begins. @param {Point} point */
export const unknownOrigin = ([x, y]) =>
  svg`<circle class="origin" cx=${x} cy=${y} r="7" /><text class="unknown" x=${x} y=${y + 4}>?</text>`;

/** @param {Point} from @param {Point} to */
export function lostArrow([x1, y1], [x2, y2]) {
  return svg`<path class="shaft" d=${`M${x1},${y1}L${x2},${y2}`} />
    <path class="cross" d=${`M${x2 - 3},${y2 - 3}l6,6m0,-6l-6,6`} />`;
}

/** @param {Scene} scene @param {Step} step @param {Letter} letter @returns {[Point, Point]} */
function ends({ rows, geometry, y }, step, letter) {
  const row = rows.rowOf(step.number);
  const origin = step.source ? rows.rowOf(step.source) : row - 0.5;
  return [
    [geometry.x(letter.from), y(origin)],
    [geometry.x(letter.to), y(row)],
  ];
}

/** @param {Scene} scene @param {Step} step @param {Letter} letter */
function look(scene, step, letter) {
  const marks = [letter.crosses && "crosses", step.number === scene.at && "now"];
  return ["message", ...marks, scene.tone(step.number)].filter(Boolean).join(" ");
}

/** @param {Scene} scene @param {Step} step */
function delivery(scene, step) {
  const { got } = step;
  if (!got || !scene.rows.shows(got)) return nothing;
  const [from, to] = ends(scene, step, got);
  return svg`<g class=${look(scene, step, got)}>
    <title>${got.words}, from ${got.from.name} to ${got.to.name}</title>
    ${arrow(from, to, got.crosses)}
    ${step.source ? nothing : unknownOrigin(from)}
  </g>`;
}

/** Where the step's lost messages end: short of their receivers.
 * @param {Scene} scene @param {Step} step */
function losses({ rows, geometry, y }, step) {
  const [x, top] = [geometry.x(step.lane), y(rows.rowOf(step.number))];
  const shown = step.lost.filter((letter) => rows.shows(letter) && letter.to !== step.lane);
  const farthest = Math.max(...shown.map((letter) => Math.abs(geometry.x(letter.to) - x)));
  return shown.map((letter) => {
    const reach = geometry.x(letter.to) - x;
    const short = Math.sign(reach) * Math.min(22, geometry.gap * 0.3);
    // All on one line, so that a lost broadcast is one stroke with a cross for each receiver.
    const drop = (geometry.row * 0.2 * Math.abs(reach - short)) / (farthest || 1);
    /** @type {[Point, Point]} */
    const line = [
      [x, top],
      [x + reach - short, top + drop],
    ];
    return { letter, line };
  });
}

/** @param {Scene} scene @param {Step[]} steps The ones in view. */
export function arrows(scene, steps) {
  const { story, rows, last } = scene;
  const passing = [];
  for (let row = last + 1; row < rows.steps.length && passing.length < MOST_PASSING; row++) {
    const source = story.source(rows.steps[row]);
    if (source > 0 && source < rows.steps[last + 1]) passing.push(story.step(rows.steps[row]));
  }
  const lost = steps.flatMap((step) =>
    losses(scene, step).map(
      ({ letter, line }) => svg`<g class="lost ${scene.tone(step.number)}">
        <title>${letter.words} never reaches ${letter.to.name}</title>${lostArrow(...line)}</g>`,
    ),
  );
  // Those with neither end in view would hide the ones that the reader can follow.
  const isThrough = (/** @type {Step} */ step) => step.source < rows.steps[scene.first];
  const draw = (/** @type {Step[]} */ some) => some.map((step) => delivery(scene, step));
  const through = svg`<g class="through">${draw(passing.filter(isThrough))}</g>`;
  return [through, lost, draw([...steps, ...passing.filter((step) => !isThrough(step))])];
}

/** @param {Scene} scene @param {Step} step */
function deliveryLabel(scene, step) {
  const { got } = step;
  if (!got || !scene.rows.shows(got)) return nothing;
  const [[x1, y1], [x2, y2]] = ends(scene, step, got);
  const y = y2 - scene.geometry.row / 2;
  const half = measure(got.label, LABEL_FONT) / 2;
  const span = Math.abs(x1 - x2);
  /** How far the arrow is from the receiver's lane at a height. @param {number} level */
  const distance = (level) => (span * (y2 - level)) / (y2 - y1);
  // On the arrow if that leaves its ends in sight, or else beside it: below a steep one.
  let away = distance(y);
  if (away < half + 18 || span - away < half + 12) {
    away = away < 18 || span > 2 * half + away + 24 ? distance(y - 6) + half + 5 : distance(y + 4) - half - 3;
  }
  if (!step.source) away = Math.min(span / 2, span - half - 12);
  const x = clamp(half + 3, x2 + Math.sign(x1 - x2) * away, scene.geometry.lanesEnd - half);
  return svg`<g class=${look(scene, step, got)}>
    <rect class="backing" x=${x - half - 2} y=${y - 7} width=${2 * half + 4} height="14" rx="4" />
    <text class="label" x=${x} y=${y + 4}>${got.label}</text></g>`;
}

/** A message that arrives nowhere has no other label. @param {Scene} scene @param {Step} step */
function lossLabel(scene, step) {
  const count = (/** @type {Letter[]} */ letters, /** @type {string} */ label) =>
    letters.filter((it) => it.label === label).length;
  const unseen = losses(scene, step).filter(
    ({ letter: { label } }) => count(step.lost, label) === count(step.sent, label),
  );
  const reach = (/** @type {{line: Point[]}} */ { line }) => Math.abs(line[1][0] - line[0][0]);
  const farthest = unseen.sort((a, b) => reach(b) - reach(a)).at(0);
  if (!farthest) return nothing;
  const [[x1], [x2, y]] = farthest.line;
  const { label } = farthest.letter;
  const half = measure(label, "10px") / 2;
  // Nearer than this, it would run into the mark or its tag.
  if (reach(farthest) < 2 * half + (scene.tagSide(step) === Math.sign(x2 - x1) ? 112 : 16)) return nothing;
  return svg`<text class="lost-label ${scene.tone(step.number)}"
    x=${x2 - Math.sign(x2 - x1) * (half + 7)} y=${y - 4}>${label}</text>`;
}

/** @param {Scene} scene @param {Step[]} steps */
export const labels = (scene, steps) =>
  steps.map((step) => [lossLabel(scene, step), deliveryLabel(scene, step)]);
