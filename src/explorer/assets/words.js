// Small pieces of English.

/** @param {string[]} items */
export function listed(items) {
  return items.length < 2 ? items.join("") : `${items.slice(0, -1).join(", ")} and ${items.at(-1)}`;
}

/** @param {number} number */
export const figure = (number) => number.toLocaleString("en");

/** @param {number} number @param {string} noun */
export const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

/** A model's scope without its bounds. @param {string} scope */
export const summaryOf = (scope) => scope.split(" Bounds: ")[0];

/** @param {string} scope */
export const boundsOf = (scope) => scope.split(" Bounds: ").at(1);

/** All that came of a step, as phrases. @param {import("explorer/story.js").Step} step */
export function consequences({ lane, outcomes, sent }) {
  /** @type {Map<string, string[]>} */
  const receivers = new Map();
  for (const { from, label, to } of sent) {
    const deed = from === lane ? `sends ${label}` : `has ${from.name} send ${label}`;
    receivers.set(deed, [...(receivers.get(deed) ?? []), to.name]);
  }
  return [...outcomes, ...[...receivers].map(([deed, to]) => `${deed} to ${listed(to)}`)];
}

/** @param {unknown} error */
export const reason = (error) => (error instanceof Error ? error.message : String(error));
