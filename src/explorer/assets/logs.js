// The nodes' logs side by side, aligned by index.

import { html, nothing } from "explorer/vendor/lit-html.js";

/**
 * @typedef {import("explorer/story.js").View} View
 * @typedef {import("explorer/story.js").Entry} Entry
 * @typedef {{name: string, now: View, before: View}} Change
 */

/** @param {Entry} entry */
const txid = ({ term, index }) => `${term}:${index}`;

/** @param {View} view */
const end = (view) => view.log.at(-1)?.index ?? view.commit;

/** A node keeps few of the entries that it has applied, so their terms may be unknown.
 * @param {View} view @param {number} index */
function cell(view, index) {
  const entry = view.log.find((it) => it.index === index);
  if (index > end(view)) return null;
  const disk = index <= view.flushed ? "flushed" : "unflushed";
  return {
    text: entry ? txid(entry) : `#${index}`,
    words: entry?.words ?? "no longer in memory",
    state: index <= view.commit ? `committed ${disk}` : disk,
  };
}

/** @param {Change} node @param {number[]} indexes */
function row({ name, now, before }, indexes) {
  if (end(now) > 0 && end(now) < indexes[0]) {
    return html`<tr><th>${name}</th><td class="quiet" colspan=${indexes.length}>ends earlier, at index ${end(now)}</td></tr>`;
  }
  const cells = indexes.map((index) => {
    const [is, was] = [cell(now, index), cell(before, index)];
    const isReplaced = is?.text !== was?.text && !is?.text.startsWith("#");
    const changed = isReplaced || is?.state !== was?.state ? "changed" : "";
    if (!is) return html`<td class=${changed}>${was ? html`<del>${was.text}</del>` : nothing}</td>`;
    return html`<td class=${changed}><span class="entry ${is.state}" title="${is.state}: ${is.words}">${is.text}</span></td>`;
  });
  return html`<tr><th>${name}</th>${cells}</tr>`;
}

/** @param {Change[]} nodes */
export function logs(nodes) {
  const last = Math.max(0, ...nodes.flatMap(({ now, before }) => [end(now), end(before)]));
  if (last === 0) return nothing;
  const count = Math.min(last, last < 100 ? 7 : 4);
  const indexes = Array.from({ length: count }, (_, it) => last - count + 1 + it);
  const entries = nodes.flatMap(({ now }) => now.log).filter((it) => it.index >= indexes[0]);
  const distinct = new Map(entries.map((it) => [`${txid(it)} ${it.words}`, it]));
  return html`<section id="logs">
    <h2>Logs <span class="key"><span class="entry unflushed">in memory</span>
      <span class="entry flushed">flushed</span> <span class="entry committed flushed">committed</span></span></h2>
    <table class="logs">${nodes.map((node) => row(node, indexes))}</table>
    <dl class="entries">${[...distinct.values()]
      .sort((a, b) => a.index - b.index || a.term - b.term)
      .map((it) => html`<dt>${txid(it)}</dt><dd class=${it.roster ? "" : "payload"}>${it.words}</dd>`)}</dl>
  </section>`;
}
