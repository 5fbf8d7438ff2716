// Light or dark, and the style sheet's colours for the canvases.

import { COLOURS, NEUTRAL } from "./state/colours.js";
import { recall, remember } from "./storage.js";

const NAMES = ["card", "raised", "line", "faint", "muted", "text", "power", "warning", "bad"];
const prefersLight = matchMedia("(prefers-color-scheme: light)");
const root = document.documentElement;

/** Colours as #rrggbb, the font, and the size of a rem in pixels. */
export const theme = {};

export function toggleTheme() {
  setTheme(root.dataset.theme === "light" ? "dark" : "light");
  remember("localStorage", "theme", root.dataset.theme);
}

/** A colour of the theme at an opacity from 0 to 1. */
export function fade(colour, opacity) {
  const byte = Math.round(255 * Math.min(Math.max(opacity, 0), 1));
  return colour + byte.toString(16).padStart(2, "0");
}

function setTheme(name) {
  root.dataset.theme = name;
  const style = getComputedStyle(document.body);
  const colour = (key) => style.getPropertyValue(`--${key}`).trim();
  for (const key of NAMES) theme[key] = colour(key);
  theme.onTalker = colour("on-talker");
  theme.talkers = {};
  for (const key of [...COLOURS, NEUTRAL]) theme.talkers[key] = colour(`talker-${key}`);
  theme.font = style.fontFamily;
  theme.rem = parseFloat(style.fontSize);
}

/** The user's choice, or else the system's. */
function chooseTheme() {
  setTheme(recall("localStorage", "theme") ?? (prefersLight.matches ? "light" : "dark"));
}

prefersLight.addEventListener("change", chooseTheme);
addEventListener("resize", () => setTheme(root.dataset.theme));
chooseTheme();
