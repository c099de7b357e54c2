// The part of the URL after `#`. It names actions by value, so it outlives the server.

/**
 * @typedef {object} Link
 * @property {string | null} model
 * @property {string[]} bounds
 * @property {string[] | null} actions Without them, the model is checked for a counterexample.
 * @property {boolean} file The trace that was named on the command line, or that the page holds.
 * @property {number | null} at
 */

/** @returns {Link} */
export function readLink() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const at = fields.get("at") ?? "";
  return {
    model: fields.get("model"),
    bounds: fields.getAll("bound"),
    actions: fields.get("path")?.split(",").filter(Boolean) ?? null,
    file: fields.has("file"),
    at: /^\d+$/.test(at) ? Number(at) : null,
  };
}

/** @param {import("explorer/api.js").Trace | null} trace @param {number} at */
export function linkTo(trace, at) {
  if (!trace) return `#file&at=${at}`;
  const bounds = trace.bounds.map((bound) => `&bound=${encodeURIComponent(bound)}`).join("");
  const path = trace.actions.map(encodeURIComponent).join(",");
  return `#model=${encodeURIComponent(trace.model)}${bounds}&at=${at}&path=${path}`;
}
