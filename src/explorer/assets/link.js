// The part of the URL after `#`. It names actions by value, so it outlives the server.

/**
 * @typedef {object} Choices What the reader has chosen to see.
 * @property {string[]} sought The properties that the run was found for.
 * @property {number | null} focus
 * @property {string[]} nodes The hidden ones.
 * @property {string[]} kinds The hidden ones.
 * @property {boolean | null} heartbeats Whether they are hidden, unless that is left to the run.
 * @property {boolean} bystanders Whether they are hidden.
 *
 * @typedef {object} Link
 * @property {string | null} model
 * @property {string[]} bounds
 * @property {string[] | null} actions Without them, the model is checked for a counterexample.
 * @property {boolean} file The trace that was named on the command line, or that the page holds.
 * @property {boolean} live The cluster that was named on the command line.
 * @property {number | null} at
 * @property {Choices} choices
 */

/** @param {string} hash @returns {Link} */
export function readLink(hash) {
  const fields = new URLSearchParams(hash.slice(1));
  const step = (/** @type {string} */ key) => (/^\d+$/.test(fields.get(key) ?? "") ? Number(fields.get(key)) : null);
  return {
    model: fields.get("model"),
    bounds: fields.getAll("bound"),
    actions: fields.get("path")?.split(",").filter(Boolean) ?? null,
    file: fields.has("file"),
    live: fields.has("live"),
    at: step("at"),
    choices: {
      sought: fields.getAll("seek"),
      focus: step("causes"),
      nodes: fields.getAll("hide-node"),
      kinds: fields.getAll("hide-kind"),
      heartbeats: fields.has("heartbeats") ? fields.get("heartbeats") === "hide" : null,
      bystanders: fields.get("faded") === "hide",
    },
  };
}

/** @param {string} key @param {(string | number)[]} values */
const repeated = (key, values) => values.map((value) => `&${key}=${encodeURIComponent(value)}`).join("");

/** @param {import("explorer/api.js").Trace | null} trace @param {number} at @param {Choices} choices */
export function linkTo(trace, at, { sought, focus, nodes, kinds, heartbeats, bystanders }) {
  const rest = [
    repeated("seek", sought),
    repeated("causes", focus === null ? [] : [focus]),
    repeated("hide-node", nodes),
    repeated("hide-kind", kinds),
    repeated("heartbeats", heartbeats === null ? [] : [heartbeats ? "hide" : "show"]),
    repeated("faded", bystanders ? ["hide"] : []),
  ].join("");
  if (!trace) return `#file&at=${at}${rest}`;
  const path = trace.actions.map(encodeURIComponent).join(",");
  return `#model=${encodeURIComponent(trace.model)}${repeated("bound", trace.bounds)}&at=${at}&path=${path}${rest}`;
}
