// What a model draws above its diagram, as it stands after the chosen step.

import { html, nothing } from "explorer/vendor/lit-html.js";
import { LEASE_HEIGHT, leasePicture } from "explorer/lease-picture.js";
import { STAGES_HEIGHT, stagesPicture } from "explorer/stages-picture.js";

/**
 * @typedef {{kind: "lease", now: number, end: number, rate: number, holder: string | null, lapses: number | null,
 *   controllers: {name: string, ttl: number, token: number | null, until: number | null}[]}} Lease
 * @typedef {{kind: "hand-off", outputs: {name: string, made: boolean, dropped: boolean}[],
 *   uncommitted: (string | null)[], taken: string[]}} Stages
 * @typedef {Lease | Stages} Picture
 */

/** @param {import("explorer/story.js").Story} story @param {number} at @param {number} width */
export function drawing(story, at, width) {
  const sofar = story.packed.pictures.slice(0, at + 1);
  const [leases, stages] = [sofar.filter((it) => it.kind === "lease"), sofar.filter((it) => it.kind === "hand-off")];
  if (leases.length > 0) return { height: LEASE_HEIGHT, shapes: leasePicture(leases, width) };
  if (stages.length > 0) return { height: STAGES_HEIGHT, shapes: stagesPicture(story, stages, width) };
  return { height: 0, shapes: nothing };
}

/** @param {import("explorer/session.js").Session} session */
export function picture({ story, at }) {
  const width = 880;
  const { height, shapes } = drawing(story, at, width);
  if (height === 0) return nothing;
  return html`<svg class="diagram picture" viewBox="0 0 ${width} ${height}" height=${height} role="img"
    aria-label="The state after step ${at}">${shapes}</svg>`;
}
