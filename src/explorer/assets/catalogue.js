// The list of models, with their scopes and verdicts.

import { html, nothing } from "explorer/vendor/lit-html.js";
import * as api from "explorer/api.js";
import { running } from "explorer/banner.js";
import { coverage } from "explorer/coverage.js";
import { verdictWords } from "explorer/headline.js";
import { themeButton } from "explorer/theme.js";
import { reason, summaryOf } from "explorer/words.js";

/** @param {api.Listing} listing */
const isFlawed = ({ about }) => about.breaks.length > 0;

/** @param {api.Listing} listing */
const isNaive = ({ about }) => about.name.startsWith("naive-");

/** @param {api.Listing} listing */
const lacksVerdict = ({ check }) => !check || (check.answer?.kind === "checked" && !check.answer.is_whole);

/** @type {[string, string, (listing: api.Listing) => boolean][]} */
const SETS = [
  ["Flawed models", "Each breaks one rule or assumption on purpose. Open one to see what goes wrong.", isFlawed],
  ["Quick models", "The real protocol, in scopes that take seconds.", (it) => !isFlawed(it) && it.about.quick],
  ["Deep models", "These take minutes, so they run only when asked.", (it) => !isFlawed(it) && !it.about.quick],
];

export class Catalogue {
  isOpen = true;
  /** @type {string | null} */
  notice = null;
  /** Counts the reader's requests, each of which ends the round of checks before it. */
  #round = 0;

  /** @param {api.Listing[]} listings @param {() => void} redraw */
  constructor(listings, redraw) {
    /** Within each set, the naive rules come first: they are the easiest to read. */
    this.listings = listings.toSorted((a, b) => Number(isNaive(b)) - Number(isNaive(a)));
    this.redraw = redraw;
  }

  close() {
    this.isOpen = false;
  }

  /** Follows a check that is running, then checks the flawed and quick models that lack a verdict. */
  begin() {
    const unchecked = SETS.slice(0, 2).flatMap(([, , has]) => this.listings.filter((it) => has(it) && lacksVerdict(it)));
    this.check([...this.listings.filter((it) => it.check && !it.check.answer), ...unchecked]);
  }

  /** One after another, until one is cut off. @param {api.Listing[]} listings */
  async check(listings) {
    const round = ++this.#round;
    try {
      for (const listing of listings) {
        const answer = await api.follow(await api.check(listing.about.name, []), (progress) => {
          listing.check = progress;
          this.redraw();
          return this.isOpen;
        });
        if (!answer || lacksVerdict(listing) || round !== this.#round) return;
      }
    } catch (error) {
      this.#fail(error);
    }
  }

  /** @param {api.Progress} search */
  stop(search) {
    this.#round++;
    api.stop(search).catch((error) => this.#fail(error));
  }

  /** @param {unknown} error */
  #fail(error) {
    this.notice = reason(error);
    this.redraw();
  }
}

/** @param {Catalogue} list @param {api.Listing} listing */
function verdict(list, listing) {
  const { check } = listing;
  const button = html`<button class="check" @click=${() => list.check([listing])}>Check</button>`;
  if (!check) return html`<span class="quiet">not checked</span> ${button}`;
  const { answer } = check;
  if (!answer) return running(check, () => list.stop(check));
  if (answer.kind !== "checked") return html`the model panicked ${button}`;
  const sign = { holds: "✓", violated: "✗", "cut-off": "?" }[answer.verdict];
  return html`<span class=${answer.verdict}>${sign} ${verdictWords(answer)}</span>
    ${answer.is_whole ? nothing : button}`;
}

/** @param {Catalogue} list */
export function catalogue(list) {
  const row = (/** @type {api.Listing} */ listing) => {
    const { about, guide } = listing;
    const breaks = about.breaks.length > 0 ? `Meant to break ${about.breaks.join(", ")}. ` : "";
    return html`<tr data-model=${about.name}>
      <th><a href="#model=${about.name}">${about.name}</a></th>
      <td>${guide.cause === null ? summaryOf(about.scope) : `${guide.cause}.`}
        <details><summary class="quiet">${breaks}What it covers</summary>${coverage(about, guide)}</details></td>
      <td class="result">${verdict(list, listing)}</td></tr>`;
  };
  const set = (/** @type {typeof SETS[0]} */ [title, words, has]) =>
    list.listings.some(has)
      ? html`<h2>${title}</h2><p class="quiet">${words}</p><table>${list.listings.filter(has).map(row)}</table>`
      : nothing;
  return html`<div class="catalogue">
    <div class="headline"><h1>diarchy explorer</h1>${themeButton}</div>
    <p>diarchy is a replicated log, like Raft. A <i>model</i> is a small cluster of it, whose every possible run is
      checked. Open a model to step through a run, or to choose what happens next.</p>
    ${list.notice ? html`<p class="notice" role="alert">${list.notice}</p>` : nothing}
    ${SETS.map(set)}
  </div>`;
}
