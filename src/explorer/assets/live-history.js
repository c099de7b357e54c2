// A running cluster's elections and rosters as a space-time diagram, with a row for each and for now.

import { html, nothing, render, svg } from "explorer/vendor/lit-html.js";
import { heading } from "explorer/diagram.js";
import { Geometry, wrap } from "explorer/geometry.js";
import { pill, stretch } from "explorer/marks.js";
import { figure, listed } from "explorer/words.js";

/**
 * @typedef {import("explorer/live.js").Overview} Overview
 * @typedef {{title: string, words: string, isElection: boolean, term: number | null, processor: string | null,
 *   roleOf: (name: string) => string}} Row
 */

const LINE = 15;
const ROLES = { sequencer: "sequencer", follower: "in sync", "out-of-sync": "not in sync", down: "down now" };

export const historyLegend = html`<footer class="legend">${Object.entries(ROLES).map(
  ([role, words]) => html`<span><svg class="diagram" width="10" height="18" aria-hidden="true">${stretch(role, 5, 1, 17)}</svg>${words}</span>`,
)}</footer>`;

/** @param {{sequencer: string | null, in_sync: string[]}} roster @param {string} name */
const roleIn = ({ sequencer, in_sync: inSync }, name) =>
  name === sequencer ? "sequencer" : inSync.includes(name) ? "follower" : "out-of-sync";

/** @param {Overview} overview @returns {Row[]} */
function rowsOf(overview) {
  const past = overview.history.map((change) => {
    const { time, term, kind, reason, processor, paused_ms: paused } = change;
    const pause = paused === null ? "" : ` Commits paused for ${figure(paused)} ms.`;
    return {
      title: `${new Date(time).toLocaleString()}: ${kind === "election" ? `election of term ${term}` : kind === "skip" ? "skip" : "new roster"}`,
      words: `${reason}.${pause}`,
      isElection: kind === "election",
      term,
      processor,
      roleOf: (/** @type {string} */ name) => roleIn(change, name),
    };
  });
  const down = overview.nodes.filter((node) => !node.up).map((node) => node.name);
  const now = {
    title: "Now",
    words: down.length > 0 ? `No answer from ${listed(down)}.` : "Every node answers.",
    isElection: false,
    term: overview.term,
    processor: overview.processor,
    roleOf: (/** @type {string} */ name) => (down.includes(name) ? "down" : roleIn(overview, name)),
  };
  return [...past, now];
}

/** @param {Overview} overview @param {number} width */
function diagram(overview, width) {
  const sites = [...new Set(overview.nodes.map((node) => node.site))];
  const lanes = sites.flatMap((site) => overview.nodes.filter((it) => it.site === site)).map((it, id) => ({ ...it, id }));
  const geometry = new Geometry({ lanes, steps: [0], isLastIdle: false }, width, 0);
  const left = geometry.lanesEnd + 12;
  let bottom = 0;
  const rows = rowsOf(overview).map((row, place, all) => {
    const lines = wrap(row.words, geometry.width - left - 10, "12px");
    const top = bottom;
    bottom += LINE * (lines.length + 2);
    const [y, before] = [top + LINE, all[place - 1]];
    const lane = (/** @type {typeof lanes[0]} */ it) => {
      const [x, role] = [geometry.x(it), row.roleOf(it.name)];
      const won = row.isElection && role === "sequencer" && { look: role, text: `sequencer t${row.term}` };
      const tag = won || (row.processor === it.name && before?.processor !== it.name && { look: "term", text: "processor" });
      return {
        line: svg`${before ? stretch(before.roleOf(it.name), x, top, y) : nothing}${stretch(role, x, y, bottom)}`,
        tag: tag ? pill(tag, Math.max(48, x), won || !row.isElection ? y : y + LINE + 2, 0) : nothing,
      };
    };
    const drawn = lanes.map(lane);
    return svg`<g class="row ${place % 2 ? "odd" : ""} ${row.isElection ? "key" : ""}">
      <rect class="band" y=${top} width=${geometry.width} height=${bottom - top} />
      ${drawn.map((it) => it.line)}${drawn.map((it) => it.tag)}
      <text class="cause" x=${left} y=${y + 4}>${row.title}</text>
      ${lines.map((line, at) => svg`<text class="effect" x=${left} y=${y + 4 + LINE * (at + 1)}>${line}</text>`)}</g>`;
  });
  const caption = "Elections and roster changes. Time runs down.";
  return html`<svg class="diagram head" width=${geometry.width} height=${geometry.head}
      >${heading(geometry, lanes, [], (site) => `site ${site}`, caption)}</svg>
    <svg class="diagram" width=${geometry.width} height=${bottom} role="img" aria-label=${caption}>
      ${geometry.sites.map((it) => svg`<rect class="site" x=${it.left} width=${it.right - it.left} height=${bottom} />`)}${rows}</svg>`;
}

/** It follows the layout, since it needs the room's width. @param {Overview} overview @param {boolean} isNews */
export function paintHistory(overview, isNews) {
  const scroller = document.querySelector(".scroller");
  const canvas = scroller?.firstElementChild;
  if (!scroller || !(canvas instanceof HTMLElement)) return;
  render(diagram(overview, scroller.clientWidth), canvas);
  if (isNews) scroller.scrollTop = scroller.scrollHeight;
}
