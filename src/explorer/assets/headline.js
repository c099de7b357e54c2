// The one thing to say of a run, for the page and for a saved diagram.

import { counted, figure, listed } from "explorer/words.js";

/**
 * @typedef {import("explorer/session.js").Session} Session
 * @typedef {{tone: "violated" | "unsure" | "reached" | "plain", words: string}} Headline
 */

/** @param {import("explorer/story.js").Check} check */
export function verdictWords({ verdict, is_whole: isWhole, states, unreached, actions }) {
  if (actions) return `violated in ${counted(actions.length, "step")}`;
  if (verdict === "holds") return `holds in all ${counted(states, "state")}`;
  if (verdict === "violated" && !isWhole) return "violated, but cut off before a path to it was found";
  if (verdict === "violated") return `proves too little: it never reaches ${listed(unreached)}`;
  return `cut off after ${counted(states, "state")}, which is no pass`;
}

/** @param {Session["story"]} story */
export const unbroken = (story) => `No property is broken in this run of ${counted(story.length, "step")}`;

/** A check that did not pass outranks a run that happens to break nothing.
 * @param {Session} session @returns {Headline} */
export function headline({ story, check }) {
  const { witness, explanation, packed, about } = story;
  if (witness) return { tone: "reached", words: `At step ${figure(witness.at)}, ${witness.says}` };
  if (explanation) return { tone: "violated", words: explanation.cause };
  if (packed.divergences.length > 0) {
    return { tone: "unsure", words: "This run diverges from the rules of this release, so it cannot be judged" };
  }
  if (packed.failure !== null) return { tone: "violated", words: `The run fails ${packed.failure}` };
  const isOpen = check && !check.actions && check.verdict !== "holds";
  if (check && (isOpen || story.length === 0)) {
    return { tone: isOpen ? "unsure" : "plain", words: `${about.name}: ${verdictWords(check)}` };
  }
  return { tone: "plain", words: story.length > 0 ? unbroken(story) : `${about.name}, in its first state` };
}
