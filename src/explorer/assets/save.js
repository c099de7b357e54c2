// The diagram as an SVG file, and the run as an HTML file.

import { render } from "explorer/vendor/lit-html.js";
import { Scene, diagram } from "explorer/diagram.js";
import { FOOT, Geometry, HEAD, clamp } from "explorer/geometry.js";

/** @typedef {import("explorer/session.js").Session} Session */

/** A longer run is saved as this many rows around the chosen step. */
const MOST_ROWS = 200;
const WIDTH = 1200;
const STYLES = [
  "fill", "stroke", "stroke-width", "stroke-dasharray", "stroke-linejoin", "opacity",
  "font-family", "font-size", "font-style", "font-weight", "text-anchor",
];

/** @param {Session["story"]} story @param {string} ending @param {string} type @param {string} text */
function download({ about }, ending, type, text) {
  const name = `${about.name.match(/[\p{L}\p{N}]+/gu)?.join("-") ?? "run"}.${ending}`;
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Session} session */
export function saveSvg(session) {
  const { rows, at, story } = session;
  const geometry = new Geometry(rows, WIDTH, 0);
  const count = Math.min(rows.steps.length, MOST_ROWS);
  const first = clamp(0, Math.floor(rows.rowOf(at)) - MOST_ROWS / 2, rows.steps.length - count);
  const scene = new Scene(session, geometry, first * geometry.row, HEAD + count * geometry.row + FOOT);
  const stage = document.body.appendChild(document.createElement("div"));
  render(diagram(scene, () => {}), stage);
  // Other programs know little CSS, so each shape carries its own look.
  const looks = [...stage.querySelectorAll("svg *:not(title)")].flatMap((shape) => {
    const style = getComputedStyle(shape);
    return STYLES.map((name) => ({ shape, name, value: style.getPropertyValue(name) }));
  });
  for (const { shape, name, value } of looks) shape.setAttribute(name, value);
  const xml = new XMLSerializer().serializeToString(stage.children[0]);
  stage.remove();
  // XML has no way to write most control characters.
  download(story, "svg", "image/svg+xml", xml.replace(/(?![\t\n])\p{Cc}/gu, "\ufffd"));
}

/** The same file as `--export` writes. @param {Session} session */
export function savePage({ story, check }) {
  const head = /** @type {HTMLElement} */ (document.head.cloneNode(true));
  const slot = /** @type {HTMLElement} */ (head.querySelector("#story"));
  slot.textContent = JSON.stringify({ ...story.packed, check }).replaceAll("<", "\\u003c");
  const page = `<!doctype html>\n<html lang="en">${head.outerHTML}<body></body></html>\n`;
  download(story, "html", "text/html", page);
}
