// Opens what the URL names, and draws it.

import { html, render } from "explorer/vendor/lit-html.js";
import * as api from "explorer/api.js";
import { Catalogue, catalogue } from "explorer/catalogue.js";
import { onKey } from "explorer/keys.js";
import { readLink } from "explorer/link.js";
import { Live, live } from "explorer/live.js";
import { closeMenus } from "explorer/menus.js";
import { Session } from "explorer/session.js";
import { restoreTheme } from "explorer/theme.js";
import { paint, viewer } from "explorer/viewer.js";
import { reason } from "explorer/words.js";

/** The story that a saved page holds. @type {import("explorer/story.js").Packed | null} */
const saved = JSON.parse(document.getElementById("story")?.textContent ?? "null");

/** @type {Session | Catalogue | Live | null} */
let page = null;
/** Counts visits, so that a slow one cannot replace a later one. */
let visits = 0;

function redraw() {
  if (page instanceof Catalogue) render(catalogue(page), document.body);
  if (page instanceof Live) {
    render(live(page), document.body);
    page.paint();
  }
  if (page instanceof Session) {
    render(viewer(page), document.body);
    paint(page);
  }
}

/** @param {import("explorer/link.js").Link} link */
async function load({ model, bounds, actions, file, live: isLive, choices }) {
  if (saved) return new Session(saved, choices, false, redraw);
  if (model !== null) return new Session(await api.story({ model, bounds, actions: actions ?? [] }), choices, true, redraw);
  if (file) return new Session(await api.file(), choices, true, redraw);
  if (isLive) return new Live(await api.live(), redraw);
  return new Catalogue(await api.models(), redraw);
}

async function visit() {
  const [link, visitNumber] = [readLink(location.hash || (saved?.link ?? "")), ++visits];
  page?.close();
  page = null;
  render(html`<p class="catalogue quiet">Loading…</p>`, document.body);
  const loaded = await load(link).catch(reason);
  if (visitNumber !== visits) return;
  if (typeof loaded === "string") {
    const failure = html`<p class="notice" role="alert">${loaded}</p><p><a href="#">All models</a></p>`;
    render(html`<div class="catalogue"><h1>This link does not open</h1>${failure}</div>`, document.body);
    return;
  }
  page = loaded;
  if (page instanceof Session) {
    document.title = `${page.story.about.name} · diarchy explorer`;
    page.go(link.at ?? page.story.climax ?? 0);
    if (!saved && link.model !== null && !link.actions) page.checkModel();
  } else {
    document.title = "diarchy explorer";
    redraw();
    page.begin();
  }
}

addEventListener("popstate", visit);
addEventListener("resize", redraw);
addEventListener("keydown", (event) => page instanceof Session && onKey(page, event));
addEventListener("click", (event) => closeMenus(event.target), { capture: true });
restoreTheme(saved?.theme);
visit();
