// Which steps the diagram shows, and in which row.

import { bisect } from "explorer/story.js";

/**
 * @typedef {import("explorer/story.js").Story} Story
 * @typedef {object} Filter What is hidden.
 * @property {Set<string>} nodes
 * @property {Set<string>} kinds Of steps, such as `flush`, and of messages, such as `Ack`.
 * @property {boolean} heartbeats
 * @property {boolean} bystanders The steps that are no cause.
 */

export class Rows {
  /** @param {Story} story @param {Filter} filter @param {Uint8Array | null} causes */
  constructor(story, filter, causes) {
    this.filter = filter;
    this.lanes = story.lanes.filter((lane) => !filter.nodes.has(lane.name));
    /** The last lane never changes, so it needs no room for tags. */
    this.isLastIdle = this.lanes.slice(-1).every((lane) => story.lives[lane.id].steps.length === 1);
    const hidden = story.laneById.map((lane) => filter.nodes.has(lane.name));
    /** The step in each row. Row 0 is the first state. */
    this.steps = [0];
    story.packed.steps.forEach(([lane, kind, , , got, , , , routine], place) => {
      const isHidden =
        hidden[lane] ||
        filter.kinds.has(got ? story.letters[got[0]].kind : kind) ||
        (filter.heartbeats && routine) ||
        (filter.bystanders && causes && !causes[place + 1]);
      if (!isHidden) this.steps.push(place + 1);
    });
  }

  /** A hidden step is half-way between two rows. @param {number} step */
  rowOf(step) {
    const row = bisect(this.steps.length, (it) => this.steps[it] <= step) - 1;
    return this.steps[row] === step ? row : row + 0.5;
  }

  /** The step that is so many rows from this one. @param {number} step @param {number} rows */
  moved(step, rows) {
    const row = (rows > 0 ? Math.floor : Math.ceil)(this.rowOf(step)) + rows;
    return this.steps[Math.max(0, Math.min(row, this.steps.length - 1))];
  }

  /** @param {import("explorer/story.js").Letter} letter */
  shows({ from, to, kind }) {
    const { nodes, kinds, heartbeats } = this.filter;
    const isHidden = kinds.has(kind) || (heartbeats && kind === "Heartbeat");
    return !isHidden && !nodes.has(from.name) && !nodes.has(to.name);
  }
}
