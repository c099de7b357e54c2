// A running cluster: whether it commits, each node's pace, and what it would survive.

import { html, nothing } from "explorer/vendor/lit-html.js";
import * as api from "explorer/api.js";
import { help, showHelp } from "explorer/help.js";
import { historyLegend, paintHistory } from "explorer/live-history.js";
import { themeButton } from "explorer/theme.js";
import { counted, figure, listed, reason } from "explorer/words.js";

/**
 * `overview.rs` writes these.
 * @typedef {{name: string, site: string, up: boolean, role: string | null, standby: boolean}} Node
 * @typedef {{lag: number, entries_per_second: number | null, flush_ms: number | null, commit_ms: number | null}} Pace
 * @typedef {{time: string, term: number, index: number, kind: string, reason: string, sequencer: string | null,
 *   processor: string, in_sync: string[], voters: string[], paused_ms: number | null}} Change
 * @typedef {{can_commit: boolean, reason: string | null, term: number | null, commit: number | null,
 *   sequencer: string | null, processor: string | null, in_sync: string[], nodes: Node[], warnings: string[],
 *   survivable_failures: number | null, pace: Record<string, Pace | undefined>, history: Change[],
 *   survival: {sites: Record<string, "goes-on" | "stops" | "may-lose">, fatal: string[][], fatal_count: number},
 *   leases: {name: string, holder: string | null, token: number | null, waiting: string[]}[] | null,
 *   upstream: {stage: string, consumed: string | null, lag: number | null} | null,
 *   downstream: {stage: string, consumed: string, backlog_bytes: number}[],
 * }} Overview
 */

const PAUSE_MS = 1000;

const LOSSES = {
  "goes-on": "commits go on",
  stops: "commits stop, and none is lost",
  "may-lose": "commits stop, and some may be lost",
};

export class Live {
  isOpen = true;
  /** Why the overview is out of date. @type {string | null} */
  notice = null;
  /** The index of the latest change that has been scrolled to. */
  shown = -1;

  /** @param {Overview} overview @param {() => void} redraw */
  constructor(overview, redraw) {
    this.overview = overview;
    this.time = new Date();
    this.redraw = redraw;
  }

  close() {
    this.isOpen = false;
  }

  async begin() {
    while (this.isOpen) {
      await new Promise((resume) => setTimeout(resume, PAUSE_MS));
      try {
        [this.overview, this.time, this.notice] = [await api.live(), new Date(), null];
      } catch (error) {
        this.notice = reason(error);
      }
      this.redraw();
    }
  }

  paint() {
    const latest = this.overview.history.at(-1)?.index ?? 0;
    paintHistory(this.overview, latest !== this.shown);
    this.shown = latest;
  }
}

/** @param {number | null | undefined} rate */
const perSecond = (rate) => (typeof rate === "number" ? figure(Number(rate.toFixed(rate < 10 ? 1 : 0))) : "–");

/** @param {number | null | undefined} time */
const millis = (time) => (typeof time === "number" ? `${time.toFixed(time < 10 ? 2 : 0)} ms` : "–");

/** An old overview is never shown as the present. @param {Live} page @returns {[string, string]} */
function headline({ overview, notice, time }) {
  if (notice !== null) return ["unsure", `Out of date since ${time.toLocaleTimeString()}: ${notice}`];
  if (!overview.can_commit) return ["violated", `The cluster cannot commit: ${overview.reason}`];
  const { term, sequencer, processor } = overview;
  return ["reached", `The cluster commits in term ${term}, with sequencer ${sequencer} and processor ${processor}`];
}

/** @param {Overview} overview */
function totals({ pace, processor, sequencer, commit, in_sync: inSync }) {
  if (commit === null) return nothing;
  const [rate, latency] = [pace[processor ?? ""]?.entries_per_second, pace[sequencer ?? ""]?.commit_ms];
  return html`<p id="totals">Committed up to index <b>${figure(commit)}</b>${
      typeof rate === "number" ? html`, at <b>${perSecond(rate)}</b> entries a second` : nothing}.
    ${typeof latency === "number" ? html`A commit takes <b>${millis(latency)}</b> on average.` : nothing}
    ${sequencer === null ? nothing : html`In sync: <b id="in-sync">${listed(inSync)}</b>.`}</p>`;
}

/** @param {Overview} overview */
function sites({ nodes, pace }) {
  const row = (/** @type {Node} */ { name, role }) => html`<tr data-node=${name}><th>${name}</th>
    <td><span class="role-tag" data-role=${role ?? "down"}>${role ?? "down"}</span></td>
    <td class="lag">${pace[name] ? figure(pace[name].lag) : "–"}</td>
    <td class="rate">${perSecond(pace[name]?.entries_per_second)}</td>
    <td class="flush">${millis(pace[name]?.flush_ms)}</td></tr>`;
  const site = (/** @type {string} */ name) => html`<section data-site=${name}><table>
    <thead><tr><th colspan="2">site ${name}</th><td title="Committed entries that it has yet to apply">lag</td>
      <td>entries/s</td><td>flush</td></tr></thead>
    ${nodes.filter((node) => node.site === name).map(row)}</table></section>`;
  return html`<div class="sites">${[...new Set(nodes.map((node) => node.site))].map(site)}</div>`;
}

/** @param {Overview} overview */
function survival({ survivable_failures: spare, survival: { sites: losses, fatal, fatal_count: count } }) {
  if (spare === null) return html`<p class="broken">Nothing: the voters that work are no quorum.</p>`;
  const more = count > fatal.length ? `; or ${counted(count - fatal.length, "other set")}` : "";
  return html`<p class=${spare > 0 ? "holds" : "broken"}>${
      spare > 0 ? `Losing any ${spare === 1 ? "one node" : `${spare} nodes`}: commits go on.` : "Not every single failure."}</p>
    <ul>${Object.entries(losses).map(([site, loss]) => html`<li class=${loss}>Losing site ${site}: ${LOSSES[loss]}.</li>`)}</ul>
    <p class="quiet">The smallest losses that stop commits: ${fatal.map(listed).join("; ")}${more}.</p>`;
}

/** @param {Overview} overview */
function leases({ leases: all }) {
  if (all === null) return html`<p class="quiet">Not known until the cluster answers.</p>`;
  if (all.length === 0) return html`<p class="quiet">No controller is registered.</p>`;
  return html`<dl>${all.map(({ name, holder, token, waiting }) => html`<dt>${name}</dt>
    <dd>${holder === null ? "Nobody holds it" : `${holder} holds it, with token ${token}`}.
      ${waiting.length > 0 ? `Waiting: ${listed(waiting)}.` : nothing}</dd>`)}</dl>`;
}

/** @param {Overview} overview */
function stages({ upstream, downstream }) {
  if (!upstream && downstream.length === 0) return html`<p class="quiet">This cluster is no stage of a pipeline.</p>`;
  const lag = typeof upstream?.lag === "number" ? `has ${figure(upstream.lag)} of its entries to go` : "its lag is not known";
  return html`<dl>
    ${upstream ? html`<dt>upstream</dt><dd>This stage has taken ${upstream.consumed ? `outputs up to ${upstream.consumed}` : "nothing yet"}, and ${lag}.</dd>` : nothing}
    ${downstream.map(({ stage, consumed, backlog_bytes: bytes }) => html`<dt>downstream</dt>
      <dd>${stage} has taken outputs up to ${consumed}, and is ${counted(bytes, "byte")} behind.</dd>`)}</dl>`;
}

/** @param {Live} page */
export function live(page) {
  const [{ overview }, [tone, words]] = [page, headline(page)];
  /** @param {string} id @param {string} title @param {unknown} body */
  const section = (id, title, body) => html`<section id=${id}><h2>${title}</h2>${body}</section>`;
  const warnings = html`<ul>${overview.warnings.map((it) => html`<li>${it}.</li>`)}</ul>`;
  return html`<div class="viewer live ${page.notice === null ? "" : "stale"}">
    <header class="banner ${tone}">
      <div class="headline"><div class="scope"><b>A running cluster</b>, as of ${page.time.toLocaleTimeString()}.
        Rates and times are of the last five seconds.</div>
        <span>${themeButton} <button id="show-help" @click=${showHelp}>Help</button></span><a href="#">All models</a></div>
      <h1 id="headline">${words}</h1>${totals(overview)}
    </header>
    <main>${sites(overview)}<div class="scroller"><div class="history"></div></div>${historyLegend}</main>
    <aside><div class="inspector">
      ${section("survival", "What it would survive now", survival(overview))}
      ${overview.warnings.length > 0 ? section("warnings", "Needs attention", warnings) : nothing}
      ${section("leases", "Leases", leases(overview))}${section("stages", "Pipeline", stages(overview))}
    </div></aside>
    ${help(false)}
  </div>`;
}
