// The diagram as an SVG file, and the run as an HTML file.

import { html, render, svg } from "explorer/vendor/lit-html.js";
import { Scene, drawnRun } from "explorer/diagram.js";
import { FOOT, Geometry, clamp, wrap } from "explorer/geometry.js";
import { headline } from "explorer/headline.js";
import { drawnLegend } from "explorer/legend.js";
import { drawing } from "explorer/picture.js";
import { chosenTheme } from "explorer/theme.js";
import { figure, summaryOf } from "explorer/words.js";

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

/** What the banner says. @param {Session} session @param {number} width */
function drawnTitle(session, width) {
  const { about, explanation, violation } = session.story;
  const { tone, words } = headline(session);
  const decisive = explanation?.decisive.map((it, place) => `${place + 1}. Step ${figure(it.step)}: ${it.words}.`) ?? [];
  const rule = explanation && violation ? [`That breaks ${violation.property}, the rule that ${violation.says}.`] : [];
  const rest = [[about.name, summaryOf(about.scope)].filter(Boolean).join(": "), ...decisive, ...rule];
  const lines = [
    ...wrap(words, width - 20, "700 17px").map((text) => ({ text, look: `headline ${tone}`, height: 23 })),
    ...rest.flatMap((it) => wrap(it, width - 20, "12px")).map((text) => ({ text, look: "", height: 17 })),
  ];
  let y = 2;
  const shapes = lines.map(({ text, look, height }) => svg`<text class=${look} x="10" y=${(y += height)}>${text}</text>`);
  return { height: y + 10, shapes };
}

/** The parts one below another. @param {Session} session */
function sheet(session) {
  const { rows, at, story } = session;
  const geometry = new Geometry(rows, WIDTH, 0);
  const { width } = geometry;
  const count = Math.min(rows.steps.length, MOST_ROWS);
  const first = clamp(0, Math.floor(rows.rowOf(at)) - MOST_ROWS / 2, rows.steps.length - count);
  const scene = new Scene(session, geometry, first * geometry.row, geometry.head + count * geometry.row + FOOT);
  const run = { height: scene.height, shapes: drawnRun(scene, () => {}) };
  let top = 0;
  const parts = [drawnTitle(session, width), drawing(story, at, width), run, drawnLegend(session, width)].map(
    ({ height, shapes }) => svg`<svg y=${(top += height) - height} width=${width} height=${height}>${shapes}</svg>`,
  );
  return html`<svg class="diagram" width=${width} height=${top}><rect class="paper" width=${width} height=${top} />${parts}</svg>`;
}

/** @param {Session} session */
export function saveSvg(session) {
  const { story } = session;
  const stage = document.body.appendChild(document.createElement("div"));
  render(sheet(session), stage);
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

/** The file that `--export` writes, which opens as the reader sees it now. @param {Session} session */
export function savePage(session) {
  const { story, check } = session;
  const head = /** @type {HTMLElement} */ (document.head.cloneNode(true));
  const slot = /** @type {HTMLElement} */ (head.querySelector("#story"));
  slot.textContent = JSON.stringify({ ...story.packed, check, link: session.link(null), theme: chosenTheme() }).replaceAll("<", "\\u003c");
  const page = `<!doctype html>\n<html lang="en">${head.outerHTML}<body></body></html>\n`;
  download(story, "html", "text/html", page);
}
