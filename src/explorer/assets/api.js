// Calls to the server, which `routes.rs` answers.

/**
 * @typedef {import("explorer/story.js").Check} Check
 * @typedef {{model: string, bounds: string[], actions: string[]}} Trace
 * @typedef {{name: string, node: string, sentence: string}} Offer
 * @typedef {({kind: "checked"} & Check) | {kind: "found", actions: string[], shortest: boolean}
 *   | {kind: "unreachable" | "cut-off" | "failed"}} Answer
 * @typedef {{id: number, states: number, seconds: number, answer: Answer | null}} Progress
 * @typedef {{about: import("explorer/story.js").About, guide: import("explorer/story.js").Guide,
 *   check: Progress | null}} Listing
 */

/** @param {string} method @param {string} path @param {object} [body] */
async function call(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  const request = fetch(`api/${path}`, { method, headers, body: JSON.stringify(body) });
  const response = await request.catch(() => {
    throw new Error("the explorer does not answer; run `diarchy explore` again, then reload this page");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @returns {Promise<Listing[]>} */
export const models = () => call("GET", "models");

/** @returns {Promise<import("explorer/story.js").Packed>} */
export const file = () => call("GET", "file");

/** @returns {Promise<import("explorer/live.js").Overview>} */
export const live = () => call("GET", "live");

/** @param {Trace} trace @returns {Promise<import("explorer/story.js").Packed>} */
export const story = (trace) => call("POST", "story", trace);

/** @param {Trace} trace @returns {Promise<Offer[]>} */
export const offers = (trace) => call("POST", "offers", trace);

/** @param {string} model @param {string[]} bounds @returns {Promise<Progress>} */
export const check = (model, bounds) => call("POST", "check", { model, bounds, actions: [] });

/** @param {Trace} from @param {string[]} sought @returns {Promise<Progress>} */
export const route = (from, sought) => call("POST", "route", { from, sought });

/** @param {Progress} search @returns {Promise<Progress>} */
export const stop = ({ id }) => call("DELETE", `searches/${id}`);

/**
 * Follows a search to its answer, or until `watch` says that nobody is looking.
 * @param {Progress} search @param {(progress: Progress) => boolean} watch
 */
export async function follow(search, watch) {
  for (let pause = 20; watch(search); pause = Math.min(2 * pause, 300)) {
    if (search.answer) return search.answer;
    await new Promise((resume) => setTimeout(resume, pause));
    search = await call("GET", `searches/${search.id}`);
  }
  return null;
}
