// The page of one story: its layout, scrolling and keys.

import { html, render } from "explorer/vendor/lit-html.js";
import { banner } from "explorer/banner.js";
import { branching } from "explorer/branching.js";
import { Scene, diagram } from "explorer/diagram.js";
import { FOOT, Geometry, HEAD, clamp } from "explorer/geometry.js";
import { help, legend, showHelp } from "explorer/help.js";
import { inspector } from "explorer/inspector.js";
import { toolbar } from "explorer/toolbar.js";

/** @typedef {import("explorer/session.js").Session} Session */

/** Browsers cap an element's height. Beyond this, a pixel of scrolling moves more than one. */
const TALLEST = 8_000_000;

/** @param {Session} session */
export const viewer = (session) => html`<div class="viewer">
  ${banner(session)}
  <main>
    ${toolbar(session)}
    <div class="scroller" @scroll=${() => paint(session)}><div class="canvas"></div></div>
    ${legend}
  </main>
  <aside>${inspector(session)}${branching(session)}</aside>
  ${help}
</div>`;

/** Draws the rows in view. It follows the layout, since it needs the room's size. @param {Session} session */
export function paint(session) {
  const scroller = document.querySelector(".scroller");
  const canvas = scroller?.firstElementChild;
  if (!scroller || !(canvas instanceof HTMLElement)) return;
  const height = scroller.clientHeight;
  const geometry = new Geometry(session.rows, scroller.clientWidth, height);
  canvas.style.height = `${clamp(height, geometry.height, TALLEST)}px`;
  const scale = Math.max(1, (geometry.height - height) / (TALLEST - height));
  if (session.hasMoved) {
    session.hasMoved = false;
    const top = session.rows.rowOf(session.at) * geometry.row;
    const [least, most] = [top + 2 * geometry.row + HEAD + FOOT - height, top - geometry.row];
    const now = scroller.scrollTop * scale;
    const isFar = now < least - height || now > most + height;
    scroller.scrollTop = (isFar ? (2 * least + most) / 3 : clamp(least, now, most)) / scale;
  }
  const scene = new Scene(session, geometry, scroller.scrollTop * scale, height);
  render(diagram(scene, (step) => session.go(step)), canvas);
}

function openBranching() {
  const panel = document.querySelector("details.branching");
  panel?.setAttribute("open", "");
  panel?.querySelector("summary")?.focus();
}

/** @param {Session} session @param {KeyboardEvent} event */
export function onKey(session, event) {
  const isTyping = event.target instanceof Element && event.target.closest("#at, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const { story, filter, at } = session;
  const [forward, back] = [() => session.move(1), () => session.move(-1)];
  /** @type {Record<string, (() => void) | undefined>} */
  const actions = {
    ArrowDown: forward, ArrowRight: forward, j: forward,
    ArrowUp: back, ArrowLeft: back, k: back,
    PageDown: () => session.move(20),
    PageUp: () => session.move(-20),
    Home: () => session.go(0),
    End: () => session.go(story.length),
    v: () => session.go(story.climax ?? at),
    e: () => session.go(session.election(1) ?? at),
    E: () => session.go(session.election(-1) ?? at),
    c: () => session.toggleFocus(),
    h: () => {
      filter.heartbeats = !filter.heartbeats;
      session.refilter();
    },
    b: openBranching,
    "?": showHelp,
  };
  const action = actions[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}
