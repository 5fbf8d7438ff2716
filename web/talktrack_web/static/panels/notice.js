// The line above the controls, for all that the user must be told.

import { element, write } from "./readouts.js";

const BRIEF_MS = 8000;

export class Notice {
  #brief = { text: "", untilMs: 0 };
  #pinned = [];

  constructor() {
    element("dismiss").onclick = () => (this.#pinned = []);
  }

  /** For a few seconds. */
  flash(text) {
    this.#brief = { text, untilMs: performance.now() + BRIEF_MS };
  }

  /** Until it is dismissed, for what would otherwise be lost. */
  pin(text) {
    this.#pinned.push(text);
  }

  /** `standing` holds what is so now, and any number of empty values. */
  show(...standing) {
    const brief = performance.now() < this.#brief.untilMs && this.#brief.text;
    const texts = [...standing, brief, ...this.#pinned].filter(Boolean);
    write(element("notice"), texts.map(sentence).join(" "));
    element("notices").hidden = !texts.length;
    element("dismiss").hidden = !this.#pinned.length;
  }
}

/** A file's name keeps its case. */
function sentence(text) {
  const capitalized = text.trim().replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
  return capitalized.endsWith(".") ? capitalized : `${capitalized}.`;
}
