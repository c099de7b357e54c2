// Who may act when: each controller's time on its own clock, beside the cluster's. True time runs
// to the right, so a slow clock has its seconds further apart.

import { nothing, svg } from "explorer/vendor/lit-html.js";
import { fit } from "explorer/geometry.js";

/**
 * @typedef {import("explorer/picture.js").Lease} Lease
 * @typedef {{key: unknown, from: number, to: number, words: string}} Span In true seconds.
 */

const [LEFT, TOP, ROW] = [146, 20, 37];
export const LEASE_HEIGHT = TOP + 3 * ROW + 2;

/** Joins the states in which `spanOf` gives the same key.
 * @param {Lease[]} states @param {(state: Lease) => Omit<Span, "from"> | null} spanOf */
function spans(states, spanOf) {
  /** @type {Span[]} */
  const all = [];
  /** @type {Span | null} */
  let open = null;
  for (const state of states) {
    const span = spanOf(state);
    if (open && open.key === span?.key) {
      Object.assign(open, span);
      continue;
    }
    if (open) open.to = Math.min(open.to, state.now);
    open = span && { ...span, from: state.now };
    if (open) all.push(open);
  }
  return all;
}

/** @param {Lease[]} states @param {number} who */
const acting = (states, who) =>
  spans(states, ({ controllers, rate }) => {
    const { name, token, until } = controllers[who];
    if (until === null) return null;
    return { key: token, to: until / rate, words: `${name} acts with token ${token} until its clock shows ${until.toFixed(2)} s` };
  });

/** @param {Lease[]} states */
const granted = (states) =>
  spans(states, ({ holder, lapses, end, controllers }) => {
    const ttl = controllers.find((it) => it.name === holder)?.ttl;
    return holder === null ? null : { key: holder, to: lapses ?? end, words: `${holder} holds the lease (ttl ${ttl} s)` };
  });

/** @param {Lease[]} states Up to the chosen step. @param {number} width */
export function leasePicture(states, width) {
  const { now, end, rate, controllers } = states[states.length - 1];
  const x = (/** @type {number} */ time) => LEFT + (Math.min(time, end) / end) * (width - LEFT - 16);
  const [first, second] = [0, 1].map((who) => acting(states, who));
  const slow = `${Math.round(100 * (1 - rate))}% slow`;
  const rows = [
    { title: `${controllers[0].name}'s clock, ${slow}`, speed: rate, bars: first, look: "acting" },
    { title: "the cluster's clock", speed: 1, bars: granted(states), look: "granted" },
    { title: `${controllers[1].name}'s clock, ${slow}`, speed: rate, bars: second, look: "acting" },
  ];
  const row = (/** @type {typeof rows[0]} */ { title, speed, bars, look }, /** @type {number} */ place) => {
    const axis = TOP + place * ROW + 21;
    const seconds = Array.from({ length: Math.floor(end * speed) + 1 }, (_, it) => it);
    return svg`<text class="title" x="10" y=${axis}>${title}</text>
      ${bars.map(({ from, to, words }) => svg`<g class="span ${look}"><title>${words}</title>
        <rect x=${x(from)} y=${axis - 18} width=${Math.max(2, x(to) - x(from))} height="17" rx="3" />
        <text x=${x(from) + 10} y=${axis - 5.5}>${fit(words, x(to) - x(from) - 14, "11px")}</text></g>`)}
      <path class="axis" d=${`M${x(0)},${axis}H${x(end)}${seconds.map((it) => `M${x(it / speed)},${axis}v4`).join("")}`} />
      ${seconds.map((it) => svg`<text class="tick" x=${x(it / speed)} y=${axis + 13}>${it} s</text>`)}`;
  };
  const overlap = (/** @type {Span} */ a, /** @type {Span} */ b) => {
    const [from, to] = [Math.max(a.from, b.from), Math.min(a.to, b.to)];
    if (to <= from) return nothing;
    return svg`<g class="overlap"><rect x=${x(from)} y=${TOP} width=${Math.max(4, x(to) - x(from))} height=${3 * ROW - 14} />
      <text x=${x(from) + 6} y=${TOP - 6}>both act for ${(to - from).toFixed(2)} s</text></g>`;
  };
  return svg`${rows.map(row)}${first.map((a) => second.map((b) => overlap(a, b)))}
    <path class="present" d=${`M${x(now)},${TOP - 14}V${TOP + 3 * ROW - 14}`} />
    <text class="present" x=${x(now) - 5} y=${TOP - 6}>now</text>`;
}
