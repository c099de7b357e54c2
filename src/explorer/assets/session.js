// The open story, where the reader is in it, and all that the reader can do to it.

import * as api from "explorer/api.js";
import { clamp } from "explorer/geometry.js";
import { linkTo } from "explorer/link.js";
import { Rows } from "explorer/rows.js";
import { Story } from "explorer/story.js";
import { reason } from "explorer/words.js";

/** @typedef {import("explorer/story.js").Packed} Packed */

/** Browsers refuse a page that rewrites its URL at the rate of a held key. */
const SETTLE_MS = 120;

export class Session {
  isOpen = true;
  at = 0;
  /** The diagram should scroll to `at`. */
  hasMoved = true;
  /** @type {Uint8Array | null} */
  causes = null;
  /** What may happen after `at`, once it is known. @type {api.Offer[] | null} */
  offers = null;
  /** @type {{goal: string, progress: api.Progress} | null} */
  search = null;
  /** The path that the latest search gave. @type {{actions: string[], from: number, shortest: boolean} | null} */
  found = null;
  /** The running search is for a path from this run, and so is of no use to another. */
  #isSeeking = false;
  /** Counts the reader's requests for another run, so that a late answer replaces no later one. */
  #requests = 0;
  #settling = 0;
  /** Counts moves, so that a late answer about an earlier place is dropped. */
  #moves = 0;

  /** @param {Packed} packed @param {import("explorer/link.js").Choices} choices
   * @param {boolean} isServed @param {() => void} redraw */
  constructor(packed, choices, isServed, redraw) {
    this.isServed = isServed;
    this.redraw = redraw;
    this.check = packed.check;
    this.notice = packed.notice;
    this.sought = choices.sought;
    this.story = new Story(packed, this.sought);
    /** The step whose causes stand out, in place of the headline's. */
    this.focus = choices.focus === null ? null : Math.min(choices.focus, this.story.length);
    /** @type {import("explorer/rows.js").Filter} */
    this.filter = {
      nodes: new Set(choices.nodes),
      kinds: new Set(choices.kinds),
      heartbeats: choices.heartbeats ?? packed.actions === null,
      bystanders: choices.bystanders,
    };
    this.rows = this.#arrange();
  }

  /** @returns {import("explorer/link.js").Choices} */
  get choices() {
    const { sought, focus, story } = this;
    const { nodes, kinds, heartbeats, bystanders } = this.filter;
    const isUsual = heartbeats === (story.packed.actions === null);
    return { sought, focus, nodes: [...nodes], kinds: [...kinds], heartbeats: isUsual ? null : heartbeats, bystanders };
  }

  close() {
    this.isOpen = false;
    clearTimeout(this.#settling);
    this.#abandonSeeking();
  }

  /** The first so many steps by name, if the server can take them. @param {number} steps */
  trace(steps) {
    const { about, actions } = this.story.packed;
    if (!this.isServed || !actions) return null;
    return { model: about.name, bounds: about.changed_bounds, actions: actions.slice(0, steps) };
  }

  /** @param {number} step */
  go(step) {
    this.at = clamp(0, step, this.story.length);
    this.hasMoved = true;
    this.offers = null;
    this.#moves++;
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => this.#settle(), SETTLE_MS);
    this.redraw();
  }

  /** @param {number} rows */
  move(rows) {
    this.go(this.rows.moved(this.at, rows));
  }

  toggleFocus() {
    this.focus = this.focus === null ? this.at : null;
    this.refilter();
  }

  refilter() {
    this.rows = this.#arrange();
    this.go(this.at);
  }

  /** Takes an action after the present step, in place of what follows. @param {string} action */
  branch(action) {
    const trace = this.trace(this.at);
    if (!trace) return;
    if (this.story.packed.actions?.[this.at] === action) this.go(this.at + 1);
    else this.#attempt(() => this.#walk({ ...trace, actions: [...trace.actions, action] }, []));
  }

  /** Checks the whole model, and opens its counterexample. */
  checkModel() {
    const { name, changed_bounds: bounds } = this.story.about;
    const requests = this.#requests;
    this.#isSeeking = false;
    this.#attempt(async () => {
      const answer = await this.#follow("Checking every state", api.check(name, bounds));
      if (answer?.kind !== "checked") return;
      this.check = answer;
      // A reader who has set off by hand keeps that path.
      if (answer.actions && requests === this.#requests && this.story.length === 0) this.openCounterexample();
    });
  }

  openCounterexample() {
    const [trace, actions] = [this.trace(0), this.check?.actions];
    if (trace && actions) this.#attempt(() => this.#walk({ ...trace, actions }, [], this.story.length > 0));
  }

  /** Goes on from the present step to one of `sought`. @param {string[]} sought @param {string} goal */
  seek(sought, goal) {
    const from = this.trace(this.at);
    if (!from) return;
    const [start, request] = [this.at, ++this.#requests];
    this.#isSeeking = true;
    this.#attempt(async () => {
      const isWanted = () => this.isOpen && request === this.#requests;
      const answer = await this.#follow(`Seeking ${goal}`, api.route(from, sought), isWanted);
      if (!isWanted()) return;
      this.#isSeeking = false;
      if (answer?.kind === "unreachable") {
        this.notice = `There is no path from step ${start} to ${goal}, within the model's bounds.`;
      } else if (answer?.kind === "cut-off") {
        this.notice = `The search for ${goal} was cut off, so nothing is known.`;
      } else if (answer?.kind === "found") {
        const actions = [...from.actions, ...answer.actions];
        if (answer.actions.length > 0) this.found = { actions, from: start, shortest: answer.shortest };
        await this.#walk({ ...from, actions }, sought.length === 1 ? sought : []);
        if (answer.actions.length === 0) this.notice = `The state at step ${start} is already ${goal}.`;
      }
    });
  }

  stopSearch() {
    this.#attempt(async () => this.search && api.stop(this.search.progress));
  }

  /** The link to all that the reader sees. @param {api.Trace | null} trace */
  link(trace = this.trace(this.story.length)) {
    return linkTo(trace, this.at, this.choices);
  }

  #abandonSeeking() {
    if (!this.#isSeeking) return;
    this.stopSearch();
    [this.search, this.#isSeeking] = [null, false];
  }

  #arrange() {
    const { violation, witness } = this.story;
    const last = this.focus ?? witness?.at;
    if (last !== undefined) this.causes = this.story.causes(last, []);
    else this.causes = violation && this.story.causes(violation.at, violation.blame);
    return new Rows(this.story, this.filter, this.causes);
  }

  async #settle() {
    // A bare model's link stays bare, so that a reload checks the model again.
    if (this.story.length > 0) history.replaceState(null, "", this.link());
    const [trace, moves] = [this.trace(this.at), this.#moves];
    if (!trace) return;
    try {
      const offers = await api.offers(trace);
      if (moves === this.#moves) this.offers = offers;
    } catch (error) {
      this.notice = reason(error);
    }
    this.redraw();
  }

  /** @param {api.Trace} trace @param {string[]} sought @param {boolean} isBranch The Back button undoes it. */
  async #walk(trace, sought, isBranch = true) {
    const request = ++this.#requests;
    this.#abandonSeeking();
    const packed = await api.story(trace);
    if (!this.isOpen || request !== this.#requests) return;
    this.sought = sought;
    this.story = new Story(packed, sought);
    this.check = packed.check ?? this.check;
    this.notice = packed.notice;
    this.focus = null;
    this.rows = this.#arrange();
    this.go(this.story.length);
    if (isBranch) history.pushState(null, "", this.link());
  }

  /** @param {string} goal @param {Promise<api.Progress>} starting @param {() => boolean} isWanted */
  async #follow(goal, starting, isWanted = () => true) {
    const started = await starting;
    if (!isWanted()) return api.stop(started).then(() => null);
    const isLatest = () => this.search?.progress.id === started.id;
    this.search = { goal, progress: started };
    try {
      const answer = await api.follow(started, (progress) => {
        if (!this.isOpen || !isLatest()) return false;
        this.search = { goal, progress };
        this.redraw();
        return true;
      });
      if (answer?.kind === "failed") throw new Error("the model panicked; the explorer's terminal says where");
      return answer;
    } finally {
      if (isLatest()) this.search = null;
    }
  }

  /** @param {() => Promise<unknown>} work */
  async #attempt(work) {
    this.notice = null;
    try {
      await work();
    } catch (error) {
      this.notice = reason(error);
    }
    this.redraw();
  }
}
