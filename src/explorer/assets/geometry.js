// Where lanes, rows and words go.

/** @typedef {import("explorer/story.js").Lane} Lane */

/** The heights of the lanes' heading and of the room under the last row. */
export const HEAD = 44;
export const FOOT = 18;

const SITE_GAP = 14;
/** Room for a role's tag beside an outer lane. */
const MARGIN = 104;
const LEAST_WORDS = 300;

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

/** @param {number} least @param {number} value @param {number} most */
export const clamp = (least, value, most) => Math.max(least, Math.min(value, most));

export class Geometry {
  /**
   * A short run spreads out to fill the room; a wide or long one scrolls.
   * @param {import("explorer/rows.js").Rows} rows @param {number} width @param {number} height
   */
  constructor({ lanes, steps, isLastIdle }, width, height) {
    const names = [...new Set(lanes.map((lane) => lane.site))];
    const right = isLastIdle ? MARGIN / 3 : MARGIN;
    const fixed = MARGIN + right + (names.length - 1) * SITE_GAP;
    this.gap = clamp(52, (width * 0.58 - fixed) / Math.max(1, lanes.length - 1), 150);
    this.row = Math.floor(clamp(30, (height - HEAD - FOOT) / steps.length, 48));
    /** @type {Map<Lane, number>} */
    this.places = new Map();
    lanes.forEach((lane, place) => {
      const x = MARGIN + place * this.gap + names.indexOf(lane.site) * SITE_GAP;
      this.places.set(lane, Math.round(x));
    });
    const lanesEnd = Math.max(MARGIN, ...this.places.values()) + right;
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
    this.words = lanesEnd + 14 + measure(String(steps.at(-1)), "11px");
    this.width = Math.max(width, this.words + LEAST_WORDS);
    this.height = HEAD + steps.length * this.row + FOOT;
  }

  /** @param {Lane} lane */
  x(lane) {
    return this.places.get(lane) ?? 0;
  }
}
