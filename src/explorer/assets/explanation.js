// Why a run breaks a property: its cause in a sentence, and the steps that decide it.

import { consequences, listed } from "explorer/words.js";

/**
 * @typedef {import("explorer/story.js").Story} Story
 * @typedef {import("explorer/story.js").View} View
 * @typedef {import("explorer/story.js").Breach} Breach
 * @typedef {{step: number, words: string}} Moment
 * @typedef {{cause: string, remedy: string | null, decisive: Moment[]}} Explanation
 *   The last of the decisive steps is the one that breaks the property.
 */

const GUARDS = "The proof guarantees nothing after such a step.";

/** @param {View} view */
const ballotOf = ({ term, vote }) => `term ${term} and ${vote === null ? "no vote" : `a vote for ${vote}`}`;

/** @param {View} view */
function logOf({ log, flushed, commit }) {
  const last = log.at(-1)?.index ?? Math.max(flushed, commit);
  return `a log up to index ${last}${flushed < last ? `, flushed up to ${flushed}` : ""}`;
}

/** A guard rests on what the node had stored before, and on the message or crash that came since.
 * @param {Story} story @param {Breach} breach @returns {{cause: string, moments: Moment[]}} */
function ofGuard(story, { at, sentence, guard_reads: reads }) {
  const { lane, got, source } = story.step(at);
  const [, deed, rule] = sentence.match(/^(.*) against the guard \S+: (.*)$/s) ?? [];
  const state = (/** @type {number} */ step) => (reads === "ballot" ? ballotOf : logOf)(story.view(lane, step));
  const earlier = story.lives[lane.id].steps.filter((step) => step < at);
  const [before, now] = [state(at - 1), state(at)];
  const since = earlier[earlier.findLastIndex((step) => state(step) !== before) + 1];
  const moments = [{ step: since, words: `${lane.name} has ${before}` }];
  if (got && source) moments.push({ step: source, words: `${got.from.name} sends it ${got.words}` });
  const crash = story.crashes.findLast((step) => step < at && story.step(step).lane === lane);
  if (crash && story.view(lane, at - 1).role === "down") moments.push({ step: crash, words: story.step(crash).words });
  const change = before === now ? `while it has ${now}` : `with ${now}, though it had ${before}`;
  return { cause: `${deed} ${change}. The proof requires that ${rule}`, moments };
}

/** With nothing better to go by: the latest crash and election among its causes.
 * @param {Story} story @param {number} at @param {Uint8Array} causes */
function turningPoints(story, at, causes) {
  return [story.crashes, story.elections].flatMap((steps) => {
    const number = steps.findLast((it) => it < at && causes[it]);
    if (number === undefined) return [];
    const step = story.step(number);
    const effect = listed(consequences({ ...step, sent: [] }));
    return [{ step: number, words: effect ? `${step.words}; it ${effect}` : step.words }];
  });
}

/** @param {Story} story @param {Breach} violation @returns {Explanation} */
export function explain(story, violation) {
  const { at, blame, sentence } = violation;
  const { guide, remarks } = story.packed;
  const causes = story.causes(at, blame);
  const flaws = remarks.filter(([step]) => step <= at && causes[step]).map(([step, words]) => ({ step, words }));
  const breach = story.violations.find((it) => it.guard_reads && it.at > 0 && it.at <= at && causes[it.at]);
  const guard = breach && ofGuard(story, breach);
  const isFlaw = guide.cause !== null && flaws.length > 0;

  const found = [...flaws, ...(guard?.moments ?? [])];
  if (breach && breach.at < at) found.push({ step: breach.at, words: breach.sentence });
  const earlier = (found.length > 0 ? found : turningPoints(story, at, causes))
    .filter((it, place, all) => it.step < at && all.findIndex((first) => first.step === it.step) === place)
    .sort((a, b) => a.step - b.step);
  const last = [flaws.find((it) => it.step === at)?.words, sentence].filter(Boolean).join("; ");
  return {
    cause: (isFlaw ? guide.cause : guard?.cause) ?? sentence,
    remedy: isFlaw ? guide.remedy : guard ? GUARDS : null,
    decisive: [...earlier.filter((_, place) => place === 0 || place === earlier.length - 1), { step: at, words: last }],
  };
}
