// One row of "Who spoke when": a speaker's name to edit, their turns and their talk time.

import { clock, quoted } from "../text.js";
import { fromTemplate, write } from "./readouts.js";

// Of a lane, so that a brief turn stays visible in a long meeting.
const LEAST_WIDTH = 0.0015;

export class SpeakerRow {
  node = fromTemplate("speaker");
  input = this.node.querySelector("input");
  /** What the field held before the user typed. */
  #name = "";
  /** The outline of the ended turns, and the turns and span that it was made of. */
  #drawn = {};

  /** `onName` gets each name that the user gives. */
  constructor(speakerId, onName) {
    const { input } = this;
    this.speakerId = speakerId;
    this.onName = onName;
    this.#write(".badge", String(speakerId));
    input.placeholder = `Speaker ${speakerId}`;
    input.ariaLabel = `Name of speaker ${speakerId}`;
    input.onblur = () => this.commit();
    input.onkeydown = ({ key, isComposing }) => {
      if (isComposing) return;
      if (key === "Escape") input.value = this.#name;
      if (key === "Enter") this.commit(this.node.matches(".with-other-names"));
      if (key === "Escape" || key === "Enter") input.blur();
    };
  }

  get isBeingNamed() {
    return this.input === document.activeElement;
  }

  commit(evenIfUnchanged = false) {
    if (this.input.value === this.#name && !evenIfUnchanged) return;
    this.#name = this.input.value;
    this.onName(this.#name.replace(/\p{Surrogate}/gu, "")); // half an emoji, cut at the limit
  }

  showName(name, otherNames) {
    const { input } = this;
    const isEdited = this.isBeingNamed && input.value !== this.#name;
    if (!isEdited && input.value !== name) input.value = name;
    if (!isEdited) this.#name = name;
    this.node.classList.toggle("with-other-names", otherNames.length > 0);
    const listed = otherNames.map(quoted).join(", ");
    this.#write(".remark", listed && `Also named ${listed}`);
  }

  showTalk({ ended, ongoing, talk_s }, totalS, nowS, spanS) {
    if (ended !== this.#drawn.ended || spanS !== this.#drawn.spanS) {
      this.#drawn = { ended, spanS, outline: outline(ended, spanS) };
    }
    const soFar = ongoing.map(({ start_s }) => ({ start_s, end_s: nowS }));
    this.node.classList.remove("gone");
    this.node.querySelector("svg").setAttribute("viewBox", `${nowS - spanS} 0 ${spanS} 1`);
    this.node.querySelector("path").setAttribute("d", this.#drawn.outline + outline(soFar, spanS));
    this.#write(".talk", clock(talk_s));
    this.#write(".share", `${Math.round((100 * talk_s) / (totalS || 1))}%`);
  }

  /** The speaker is no longer listed, and the row stays only until the name is typed. */
  showGone(reason) {
    this.node.className = "gone";
    this.#write(".remark", reason);
  }

  #write(selector, text) {
    write(this.node.querySelector(selector), text);
  }
}

/** Turns, by their start, as an SVG path whose x is in seconds. Those that touch are one box. */
function outline(turns, spanS) {
  const boxes = [];
  for (const { start_s, end_s } of turns) {
    const [left, last] = [Math.min(start_s, end_s - LEAST_WIDTH * spanS), boxes.at(-1)];
    if (last && left <= last.right) last.right = Math.max(last.right, end_s);
    else boxes.push({ left, right: end_s });
  }
  const box = (left, right) => `M${left} 0H${right}V1H${left}z`;
  return boxes.map(({ left, right }) => box(left.toFixed(2), right.toFixed(2))).join("");
}
