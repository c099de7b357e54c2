// Where lanes, rows and words go.

/** @typedef {import("explorer/story.js").Lane} Lane */

/** The height of the room under the last row. */
export const FOOT = 18;

/** Room for a role's tag beside an outer lane. */
const MARGIN = 104;
const LEAST_WORDS = 340;
const LONGEST_NAME = 106;
const NAME_FONT = "700 12px";

const ruler = document.createElement("canvas").getContext("2d");

/** @param {string} text @param {string} font Weight and size, as in CSS. */
export function measure(text, font) {
  if (!ruler) return text.length * 7;
  ruler.font = `${font} system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

/** SVG does not cut text short by itself.
 * @param {string} text @param {number} width @param {string} font */
export function fit(text, width, font) {
  const whole = measure(text, font);
  if (whole <= width) return text;
  const letters = [...text];
  let kept = Math.floor((letters.length * width) / whole);
  const cut = () => `${letters.slice(0, kept).join("").trimEnd()}…`;
  while (kept > 0 && measure(cut(), font) > width) kept--;
  return cut();
}

/** Breaks text into lines. @param {string} text @param {number} width @param {string} font */
export function wrap(text, width, font) {
  const lines = [""];
  for (const word of text.split(" ")) {
    const longer = `${lines.at(-1)} ${word}`.trimStart();
    if (measure(longer, font) > width && longer !== word) lines.push(word);
    else lines[lines.length - 1] = longer;
  }
  return lines;
}

/** @param {number} least @param {number} value @param {number} most */
export const clamp = (least, value, most) => Math.max(least, Math.min(value, most));

export class Geometry {
  /**
   * A short run spreads out to fill the room, and a long one scrolls. Many lanes close up, so that
   * the words stay in sight.
   * @param {{lanes: Lane[], steps: number[], isLastIdle: boolean}} rows @param {number} width @param {number} height
   */
  constructor({ lanes, steps, isLastIdle }, width, height) {
    const names = [...new Set(lanes.map((lane) => lane.site))];
    const gutter = 34 + measure(String(steps.at(-1)), "11px");
    const [room, gaps] = [width - gutter - LEAST_WORDS, Math.max(1, lanes.length - 1)];
    const gapWith = (/** @type {number[]} */ [left, right, site]) => (room - left - right - (names.length - 1) * site) / gaps;
    const roomy = [MARGIN, isLastIdle ? MARGIN / 2.5 : MARGIN, 14];
    /** The outer lanes have no room for tags on their outer sides. */
    this.isCrowded = gapWith(roomy) < 52;
    const [left, right, siteGap] = this.isCrowded ? [26, 24, 8] : roomy;
    this.gap = clamp(22, gapWith([left, right, siteGap]), lanes.length > 3 ? 84 : 116);
    const widest = Math.max(0, ...lanes.map((it) => measure(it.name, NAME_FONT)));
    /** Names that do not fit side by side are turned on end. */
    this.isTurned = widest + 10 > this.gap;
    this.nameRoom = Math.min(widest, LONGEST_NAME);
    this.head = this.isTurned ? 32 + Math.ceil(this.nameRoom) : 44;
    this.row = Math.floor(clamp(30, (height - this.head - FOOT) / steps.length, 48));
    /** @type {Map<Lane, number>} */
    this.places = new Map();
    lanes.forEach((lane, place) => {
      this.places.set(lane, Math.round(left + place * this.gap + names.indexOf(lane.site) * siteGap));
    });
    const lanesEnd = Math.max(left, ...this.places.values()) + right;
    this.lanesEnd = lanesEnd;
    this.sites = names.map((name, place) => {
      const xs = lanes.filter((lane) => lane.site === name).map((lane) => this.x(lane));
      return {
        name,
        middle: (Math.min(...xs) + Math.max(...xs)) / 2,
        left: place === 0 ? 4 : Math.min(...xs) - this.gap / 2 - 3,
        right: place === names.length - 1 ? lanesEnd : Math.max(...xs) + this.gap / 2 + 3,
      };
    });
    /** Where the steps' numbers end and their words begin. */
    this.words = lanesEnd + gutter;
    this.width = Math.max(width, this.words + LEAST_WORDS - 40);
    this.height = this.head + steps.length * this.row + FOOT;
  }

  /** A lane's name as its heading has room for it. @param {Lane} lane */
  nameOf({ name }) {
    const text = fit(name, this.nameRoom, NAME_FONT);
    return { text, half: measure(text, NAME_FONT) / 2 + 4 };
  }

  /** @param {Lane} lane */
  x(lane) {
    return this.places.get(lane) ?? 0;
  }
}
