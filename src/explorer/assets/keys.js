// What the keys do.

import { showHelp } from "explorer/help.js";
import { closeMenus } from "explorer/menus.js";

/** @typedef {import("explorer/session.js").Session} Session */

/** @param {Element | null | undefined} panel */
const focusSummary = (panel) => panel?.querySelector("summary")?.focus();

/** @param {string} css */
function open(css) {
  const panel = document.querySelector(css);
  closeMenus(panel);
  panel?.setAttribute("open", "");
  focusSummary(panel);
}

/** Closes a menu, or else the panel that has the focus. @param {Element | null} target */
function escape(target) {
  const panel = target?.closest("details[open]");
  const closed = closeMenus(null) ?? panel;
  closed?.removeAttribute("open");
  if (panel) focusSummary(closed);
}

/** Within an open list, the arrows choose from it. Tells whether there is one.
 * @param {Element | null} target @param {number} direction */
function moveInList(target, direction) {
  const buttons = [...(target?.closest("details[open]")?.querySelectorAll(".options button") ?? [])];
  const next = buttons[buttons.findIndex((it) => it === target) + direction];
  if (next instanceof HTMLElement) next.focus();
  return buttons.length > 0;
}

/** @param {Session} session @param {KeyboardEvent} event */
export function onKey(session, event) {
  const target = event.target instanceof Element ? event.target : null;
  if (target?.closest("dialog") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key !== "Escape" && target?.closest("#at, select")) return;
  const { story, filter, at } = session;
  const [forward, back] = [() => session.move(1), () => session.move(-1)];
  const next = (/** @type {number[]} */ steps) => () =>
    session.go((event.shiftKey ? steps.findLast((it) => it < at) : steps.find((it) => it > at)) ?? at);
  /** @type {Record<string, (() => unknown) | undefined>} */
  const actions = {
    arrowdown: () => moveInList(target, 1) || forward(), arrowright: forward, j: forward,
    arrowup: () => moveInList(target, -1) || back(), arrowleft: back, k: back,
    pagedown: () => session.move(20),
    pageup: () => session.move(-20),
    home: () => session.go(0),
    end: () => session.go(story.length),
    escape: () => escape(target),
    v: () => session.go(story.climax ?? at),
    d: next(story.explanation?.decisive.map((it) => it.step) ?? []),
    e: next(story.elections),
    x: next(story.crashes),
    c: () => session.toggleFocus(),
    h: () => {
      filter.heartbeats = !filter.heartbeats;
      session.refilter();
    },
    g: () => open("details.jumps"),
    b: () => open("details.branching"),
    "?": showHelp,
  };
  // Caps Lock changes a letter's case too, so only Shift itself reverses a direction.
  const action = actions[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
}
