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
  /** The step whose causes stand out, in place of the violation's. @type {number | null} */
  focus = null;
  /** @type {Uint8Array | null} */
  causes = null;
  /** What may happen after `at`, once it is known. @type {api.Offer[] | null} */
  offers = null;
  /** @type {{goal: string, progress: api.Progress} | null} */
  search = null;
  #settling = 0;
  /** Counts moves, so that a late answer about an earlier place is dropped. */
  #moves = 0;

  /** @param {Packed} packed @param {boolean} isServed @param {() => void} redraw */
  constructor(packed, isServed, redraw) {
    this.isServed = isServed;
    this.redraw = redraw;
    this.check = packed.check;
    this.notice = packed.notice;
    this.story = new Story(packed);
    /** @type {import("explorer/rows.js").Filter} */
    this.filter = {
      nodes: new Set(),
      kinds: new Set(),
      heartbeats: packed.actions === null,
      bystanders: false,
    };
    this.rows = this.#arrange();
  }

  close() {
    this.isOpen = false;
    clearTimeout(this.#settling);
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

  /** The next election in a direction, which is 1 or -1. @param {number} direction */
  election(direction) {
    const { elections } = this.story;
    return direction > 0 ? elections.find((it) => it > this.at) : elections.findLast((it) => it < this.at);
  }

  toggleFocus() {
    this.focus = this.focus === null ? this.at : null;
    this.refilter();
  }

  refilter() {
    this.rows = this.#arrange();
    this.hasMoved = true;
    this.redraw();
  }

  /** Takes an action after the present step, in place of what follows. @param {string} action */
  branch(action) {
    const trace = this.trace(this.at);
    if (!trace) return;
    if (this.story.packed.actions?.[this.at] === action) this.go(this.at + 1);
    else this.#attempt(() => this.#walk({ ...trace, actions: [...trace.actions, action] }, true));
  }

  /** Checks the whole model, and opens its counterexample. */
  checkModel() {
    const { name, changed_bounds: bounds } = this.story.about;
    const untouched = this.story;
    this.#attempt(async () => {
      const answer = await this.#follow("Checking every state", api.check(name, bounds));
      if (answer?.kind !== "checked") return;
      this.check = answer;
      // A reader who has set off by hand keeps that path.
      if (answer.actions && this.story === untouched) this.openCounterexample();
    });
  }

  openCounterexample() {
    const [trace, actions] = [this.trace(0), this.check?.actions];
    if (!trace || !actions) return;
    this.#attempt(() => this.#walk({ ...trace, actions }, this.story.length > 0));
  }

  /** Goes on from the present step by a shortest path. @param {string[]} sought @param {string} goal */
  seek(sought, goal) {
    const from = this.trace(this.at);
    if (!from) return;
    const start = `step ${this.at}`;
    this.#attempt(async () => {
      const answer = await this.#follow(`Seeking ${goal}`, api.route(from, sought));
      if (answer?.kind === "unreachable") {
        this.notice = `No path from ${start} leads to ${goal}. Every state from there was visited.`;
      } else if (answer?.kind === "cut-off") {
        this.notice = `The search for ${goal} was cut off, so nothing is known.`;
      } else if (answer?.kind === "found" && answer.actions.length === 0) {
        this.notice = `The state at ${start} is already ${goal}.`;
      } else if (answer?.kind === "found") {
        await this.#walk({ ...from, actions: [...from.actions, ...answer.actions] }, true);
      }
    });
  }

  stopSearch() {
    this.#attempt(async () => this.search && api.stop(this.search.progress));
  }

  #arrange() {
    const { violation } = this.story;
    if (this.focus !== null) this.causes = this.story.causes(this.focus, []);
    else this.causes = violation && this.story.causes(violation.at, violation.blame);
    return new Rows(this.story, this.filter, this.causes);
  }

  #link() {
    return linkTo(this.trace(this.story.length), this.at);
  }

  async #settle() {
    // A bare model's link stays bare, so that a reload checks the model again.
    if (this.story.length > 0) history.replaceState(null, "", this.#link());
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

  /** @param {api.Trace} trace @param {boolean} isBranch The Back button undoes it. */
  async #walk(trace, isBranch) {
    const packed = await api.story(trace);
    if (!this.isOpen) return;
    this.story = new Story(packed);
    this.notice = packed.notice;
    this.focus = null;
    this.rows = this.#arrange();
    this.go(this.story.length);
    if (isBranch) history.pushState(null, "", this.#link());
  }

  /** @param {string} goal @param {Promise<api.Progress>} starting */
  async #follow(goal, starting) {
    const started = await starting;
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
