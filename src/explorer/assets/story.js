// One run, unpacked on demand from the tables that `story.rs` writes.

import { explain } from "explorer/explanation.js";

/**
 * @typedef {{name: string, site: string, standby: boolean}} Node
 * @typedef {Node & {id: number}} Lane
 * @typedef {{name: string, scope: string, changed_bounds: string[], nodes: Node[],
 *   breaks: string[], quick: boolean}} About
 * @typedef {{verdict: "holds" | "violated" | "cut-off", is_whole: boolean, states: number, unreached: string[],
 *   actions: string[] | null, shortest: boolean}} Check
 * @typedef {{covers: string[], leaves_out: string[], cause: string | null, remedy: string | null}} Guide
 * @typedef {{property: string, sentence: string, blame: string[], guard_reads: "ballot" | "log" | null}} Violation
 * @typedef {Violation & {at: number, says: string}} Breach
 * @typedef {{name: string, says: string, witness: boolean,
 *   changes: [number, boolean, Violation | null][]}} Truth
 * @typedef {"delivery" | "flush" | "timer" | "crash" | "proposal" | "order" | "local"} Kind
 * @typedef {{about: About, actions: string[] | null, check: Check | null, notice: string | null,
 *   guide: Guide, remarks: [number, string][], pictures: import("explorer/picture.js").Picture[],
 *   failure: string | null, divergences: {at: number | null, sentence: string}[], faults: string[],
 *   micros: number[], link?: string, theme?: string,
 *   properties: Truth[], start: number[], texts: string[], lists: number[][], letters: number[][],
 *   entries: [number, number, boolean, number][],
 *   views: [number, number, boolean, number, number | null, number, number, number, number][],
 *   steps: [number, Kind, number, number, [number, number] | null, number, number, number, number][],
 * }} Packed A page that the reader saved also has the `link` and `theme` of that moment.
 *
 * @typedef {{from: Lane, to: Lane, kind: string, label: string, words: string,
 *   crosses: boolean}} Letter
 * @typedef {{number: number, lane: Lane, kind: Kind, words: string, outcomes: string[],
 *   got: Letter | null, source: number, sent: Letter[], lost: Letter[], routine: boolean}} Step
 * @typedef {{index: number, term: number, roster: boolean, words: string}} Entry
 * @typedef {{role: string, processor: boolean, term: number, vote: string | null, log: Entry[],
 *   flushed: number, commit: number, notes: Map<string, string>}} View
 */

/** A command may be any bytes. */
const UNPRINTABLE = /[\p{Cc}\ufffd]+/gu;

/**
 * The first place from 0 to `length` that fails a test which all before it pass.
 * @param {number} length @param {(place: number) => boolean} passes
 */
export function bisect(length, passes) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Story {
  /** @param {Packed} packed @param {string[]} sought The properties that the reader asked for. */
  constructor(packed, sought) {
    const { about, texts, letters, steps, lists, views } = packed;
    this.packed = packed;
    this.about = about;
    this.length = steps.length;
    const family = packed.pictures.at(0)?.kind;
    this.isPipeline = family === "hand-off";
    /** The lanes of the lease and pipeline models are in no sites. */
    this.hasSites = family === undefined;
    const lanes = about.nodes.map((node, id) => ({ ...node, id }));
    const sites = [...new Set(lanes.map((lane) => lane.site))];
    this.laneById = lanes;
    /** Grouped by site. */
    this.lanes = sites.flatMap((site) => lanes.filter((lane) => lane.site === site));
    /** @type {Letter[]} */
    this.letters = letters.map(([from, to, kind, label, words]) => ({
      from: lanes[from],
      to: lanes[to],
      kind: texts[kind],
      label: texts[label],
      words: texts[words],
      crosses: this.hasSites && lanes[from].site !== lanes[to].site,
    }));

    /** For each lane, the steps that change it and the views that they give. */
    this.lives = packed.start.map((view) => ({ steps: [0], views: [view] }));
    /** The steps at which a node becomes sequencer. @type {number[]} */
    this.elections = [];
    /** @type {number[]} */
    this.crashes = [];
    /** @type {Set<Kind>} */
    this.kinds = new Set();
    this.roles = new Set(packed.start.map((view) => texts[views[view][1]]));
    this.hasLosses = steps.some((step) => lists[step[6]].length > 0);
    this.hasUnsent = steps.some((step) => step[4]?.[1] === 0);
    /** How many messages between sites have arrived, by each step. */
    this.crossings = new Int32Array(this.length + 1);
    /** The most of them on any one chain of causes that ends in each step. */
    this.chains = new Int32Array(this.length + 1);
    const chainOnLane = lanes.map(() => 0);
    const leads = (/** @type {number} */ view) => texts[views[view][1]] === "sequencer";
    steps.forEach(([lane, kind, , , got, , , changed], place) => {
      const number = place + 1;
      this.kinds.add(kind);
      if (kind === "crash") this.crashes.push(number);
      const crossed = Number(got !== null && this.letters[got[0]].crosses);
      this.crossings[number] = this.crossings[place] + crossed;
      if (got) chainOnLane[lane] = Math.max(chainOnLane[lane], this.chains[got[1]] + crossed);
      this.chains[number] = chainOnLane[lane];
      for (const view of lists[changed]) {
        const life = this.lives[views[view][0]];
        if (leads(view) && !leads(life.views[life.views.length - 1])) this.elections.push(number);
        this.roles.add(texts[views[view][1]]);
        life.steps.push(number);
        life.views.push(view);
      }
    });
    this.violations = violationsIn(packed);
    const among = (/** @type {string[]} */ names) => this.violations.find((it) => names.includes(it.property));
    /** What was sought comes first, and then what the model is meant to break. */
    this.violation = among(sought) ?? among(about.breaks) ?? this.violations.at(0) ?? null;
    this.witness = witnessIn(packed, sought);
    /** @type {import("explorer/explanation.js").Explanation | null} */
    this.explanation = this.violation && !this.witness ? explain(this, this.violation) : null;
    const failsAt = packed.failure === null ? null : this.length;
    /** The step that the headline is about, if there is one. */
    this.climax = this.witness?.at ?? this.violation?.at ?? packed.divergences.at(0)?.at ?? failsAt;
  }

  /** @param {number} number From 1. @returns {Step} */
  step(number) {
    const { steps, texts, lists } = this.packed;
    const [lane, kind, words, outcomes, got, sent, lost, , routine] = steps[number - 1];
    return {
      number,
      lane: this.laneById[lane],
      kind,
      words: texts[words],
      outcomes: lists[outcomes].map((id) => texts[id]),
      got: got && this.letters[got[0]],
      source: got ? got[1] : 0,
      sent: lists[sent].map((id) => this.letters[id]),
      lost: lists[lost].map((id) => this.letters[id]),
      routine: routine === 1,
    };
  }

  /** The step that sent what this one delivers: 0 if none did, and -1 with no delivery.
   * @param {number} number */
  source(number) {
    return this.packed.steps[number - 1]?.[4]?.[1] ?? -1;
  }

  /** @param {Lane} lane @param {number} at @returns {View} */
  view(lane, at) {
    const { texts, lists, views, entries } = this.packed;
    const life = this.lives[lane.id];
    const latest = Math.max(0, bisect(life.steps.length, (it) => life.steps[it] <= at) - 1);
    const [, role, processor, term, vote, log, flushed, commit, notes] = views[life.views[latest]];
    const pairs = lists[notes].map((id) => texts[id]);
    return {
      role: texts[role],
      processor,
      term,
      vote: vote === null ? null : texts[vote],
      log: lists[log].map((id) => {
        const [index, entryTerm, roster, words] = entries[id];
        return { index, term: entryTerm, roster, words: texts[words].replace(UNPRINTABLE, "·") };
      }),
      flushed,
      commit,
      notes: new Map(pairs.flatMap((label, it) => (it % 2 || !pairs[it + 1] ? [] : [[label, pairs[it + 1]]]))),
    };
  }

  /** Each property as it stands after a step. @param {number} at */
  truths(at) {
    return this.packed.properties.map(({ name, says, witness, changes }) => {
      const [since, holds, violation] = changes.findLast(([step]) => step <= at) ?? changes[0];
      return { name, says, witness, holds, violation, changed: since === at && at > 0 };
    });
  }

  /**
   * Marks with 1 all that leads to step `last`, or to the state of the `blamed` nodes there:
   * earlier steps of the same node, the sending of what they received, and so on back.
   * @param {number} last @param {string[]} blamed
   */
  causes(last, blamed) {
    const { steps, lists, letters, views } = this.packed;
    const marks = new Uint8Array(this.length + 1);
    const matters = this.laneById.map((lane) => blamed.includes(lane.name));
    marks[last] = 1;
    for (let number = last; number > 0; number--) {
      const [lane, , , , got, sent, , changed] = steps[number - 1];
      // A model that leaves replication out lets one step act on several nodes.
      const senders = lists[sent].map((letter) => letters[letter][0]);
      const touched = [lane, ...senders, ...lists[changed].map((view) => views[view][0])];
      if (!marks[number] && !touched.some((it) => matters[it])) continue;
      marks[number] = 1;
      for (const it of touched) matters[it] = true;
      if (got) marks[got[1]] = 1;
    }
    marks[0] = 1;
    return marks;
  }
}

/** Oldest first. @param {Packed} packed @returns {Breach[]} */
function violationsIn({ properties }) {
  const all = properties.flatMap(({ says, changes }) =>
    changes.flatMap(([at, , violation]) => (violation ? [{ ...violation, at, says }] : [])),
  );
  return all.sort((a, b) => a.at - b.at);
}

/** @param {Packed} packed @param {string[]} sought */
function witnessIn({ properties }, sought) {
  const truth = properties.find((it) => it.witness && sought.includes(it.name));
  const reached = truth?.changes.findLast(([, isTrue]) => isTrue);
  return truth && reached ? { name: truth.name, says: truth.says, at: reached[0] } : null;
}
