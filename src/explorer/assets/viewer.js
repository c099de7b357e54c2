// The page of one story: its layout and scrolling.

import { html, nothing, render } from "explorer/vendor/lit-html.js";
import { banner } from "explorer/banner.js";
import { branching } from "explorer/branching.js";
import { coverage } from "explorer/coverage.js";
import { Scene, diagram } from "explorer/diagram.js";
import { FOOT, Geometry, clamp } from "explorer/geometry.js";
import { help } from "explorer/help.js";
import { inspector } from "explorer/inspector.js";
import { legend } from "explorer/legend.js";
import { picture } from "explorer/picture.js";
import { toolbar } from "explorer/toolbar.js";

/** @typedef {import("explorer/session.js").Session} Session */

/** Browsers cap an element's height. Beyond this, a pixel of scrolling moves more than one. */
const TALLEST = 8_000_000;

/** A model that has taken no step yet has room to say what it is. @param {Session} session */
const opening = ({ story: { length, about, packed } }) =>
  length === 0 && packed.actions ? coverage(about, packed.guide) : nothing;

/** @param {Session} session */
export const viewer = (session) => html`<div class="viewer">
  ${banner(session)}
  <main>
    ${toolbar(session)}${picture(session)}
    <div class="scroller" @scroll=${() => paint(session)}><div class="canvas"></div></div>
    ${opening(session)}${legend(session)}
  </main>
  <aside>${inspector(session)}${branching(session)}</aside>
  ${help(true)}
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
    const [least, most] = [top + 2 * geometry.row + geometry.head + FOOT - height, top - geometry.row];
    const now = scroller.scrollTop * scale;
    const isFar = now < least - height || now > most + height;
    scroller.scrollTop = (isFar ? (2 * least + most) / 3 : clamp(least, now, most)) / scale;
  }
  const scene = new Scene(session, geometry, scroller.scrollTop * scale, height);
  render(diagram(scene, (step) => session.go(step)), canvas);
}
