// Who spoke when: a row per speaker, with a name to edit, their turns and their talk time.

import { clock, element, write } from "./readouts.js";

// The lanes show the shortest of these that holds every turn.
const SPANS_S = [30, 60, 120, 300, 600, 1200, 1800, 3600];
// Of a lane, so that a brief turn stays visible in a long meeting.
const LEAST_WIDTH = 0.002;
// A name that was just sent must not jump back to one that the server has yet to replace.
const HELD_MS = 1000;

const ago = (s) => (s < 120 ? `−${s} s` : `−${s / 60} min`);

export class Timeline {
  /** By speaker id. A row is kept while its speaker is, so that typing is never disturbed. */
  #rows = new Map();
  #runId = null;

  constructor(scene, send) {
    this.scene = scene;
    this.send = send;
  }

  /** The name of whoever is speaking, or else the first. */
  focus() {
    const list = element("speakers");
    (list.querySelector(".speaking input") ?? list.querySelector("input"))?.select();
  }

  show() {
    const { hello, minutes, latestS, hasSpeakers } = this.scene;
    document.body.classList.toggle("with-speakers", hasSpeakers);
    const speakers = minutes.at(latestS);
    this.#arrange(speakers.map((speaker) => speaker.speaker_id), hello.run_id);
    const reachS = latestS - Math.min(...minutes.turns.map((turn) => turn.start_s));
    const spanS = SPANS_S.find((span) => span >= reachS) ?? SPANS_S.at(-1);
    write(element("headcount"), speakers.length > 1 ? `${speakers.length} speakers` : "");
    write(element("span"), ago(spanS));
    write(element("half-span"), ago(spanS / 2));
    const totalS = speakers.reduce((sum, speaker) => sum + speaker.talk_s, 0);
    for (const speaker of speakers) {
      const row = this.#rows.get(speaker.speaker_id);
      if (speaker.speaking && !row.matches(".speaking")) reveal(row);
      row.classList.toggle("speaking", speaker.speaking);
      row.style.setProperty("--colour", `var(--talker-${this.scene.colourOf(speaker.speaker_id)})`);
      row.querySelector("input").showName(speaker.name);
      row.querySelector("path").setAttribute("d", outline(speaker.turns, latestS, spanS));
      write(row.querySelector(".talk"), clock(speaker.talk_s));
      write(row.querySelector(".share"), `${Math.round((100 * speaker.talk_s) / (totalS || 1))}%`);
    }
  }

  #arrange(ids, runId) {
    const isSameRun = runId === this.#runId;
    this.#runId = runId;
    for (const [id, row] of this.#rows) {
      if (isSameRun && ids.includes(id)) continue;
      // A name that is half typed goes to the speaker that this one was merged into.
      row.querySelector("input").blur();
      row.remove();
      this.#rows.delete(id);
    }
    const list = element("speakers");
    ids.forEach((id, i) => {
      if (this.#rows.has(id)) return;
      this.#rows.set(id, list.insertBefore(this.#row(id), list.children[i] ?? null));
    });
  }

  #row(speakerId) {
    const row = element("speaker").content.firstElementChild.cloneNode(true);
    const [input, runId] = [row.querySelector("input"), this.#runId];
    let [name, sentMs] = ["", -Infinity];
    write(row.querySelector(".badge"), String(speakerId));
    input.placeholder = `Speaker ${speakerId}`;
    input.ariaLabel = `Name of speaker ${speakerId}`;
    input.showName = (newest) => {
      const isEdited = input === document.activeElement && input.value !== name;
      if (isEdited || performance.now() < sentMs + HELD_MS) return;
      if (input.value !== newest) input.value = newest;
      name = newest;
    };
    input.onblur = () => {
      // In another run this id is someone else.
      if (input.value === name || runId !== this.scene.hello.run_id) return;
      [name, sentMs] = [input.value, performance.now()];
      this.send({ type: "name", speaker_id: speakerId, name });
    };
    input.onkeydown = ({ key, isComposing }) => {
      if (isComposing) return;
      if (key === "Escape") input.value = name;
      if (key === "Escape" || key === "Enter") input.blur();
    };
    return row;
  }
}

/** Scrolls a long list to the row, unless the user is at work in it. The page stays still. */
function reveal(row) {
  const list = row.parentElement;
  if (list.matches(":hover, :focus-within")) return;
  const least = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, least), row.offsetTop);
}

/** The turns as an SVG path in a unit square, whose right edge is `nowS`. */
function outline(turns, nowS, spanS) {
  const x = (timeS) => 1 - (nowS - timeS) / spanS;
  const boxes = turns.map(({ start_s, end_s, ongoing }) => {
    const right = x(ongoing ? nowS : end_s);
    const left = Math.min(x(start_s), right - LEAST_WIDTH);
    return right > 0 ? `M${left.toFixed(4)} 0H${right.toFixed(4)}V1H${left.toFixed(4)}z` : "";
  });
  return boxes.join("");
}
