// Who spoke when: a row per speaker, over a common axis of time.

import { idsOf } from "../state/minutes.js";
import { element, write } from "./readouts.js";
import { SpeakerRow } from "./speaker-row.js";

const SPANS_S = [0.5, 1, 2, 5, 10, 20, 30, 60, 120, 240, 360, 480, 600, 720, 1080, 1440, 2880].map(
  (minutes) => 60 * minutes,
);

const ago = (s) => (s < 120 ? `−${s} s` : s < 7200 ? `−${s / 60} min` : `−${s / 3600} h`);

export class Timeline {
  /** By run and speaker id. A row is never moved or made anew, which would disturb typing. */
  #rows = new Map();

  constructor(scene, unsentNames) {
    this.scene = scene;
    this.unsentNames = unsentNames;
    addEventListener("pagehide", () => this.#rows.forEach((row) => row.commit()));
  }

  /** The name of whoever is speaking, or else the first. */
  focus() {
    const list = element("speakers");
    const input = list.querySelector(".speaking input") ?? list.querySelector("input");
    input?.focus();
    input?.select();
  }

  show() {
    const { minutes, latestS, hasSpeakers, online } = this.scene;
    const speakers = minutes.at(latestS);
    const rows = this.#arrange(speakers);
    const spanS = this.#spanS;
    const totalS = speakers.reduce((sum, speaker) => sum + speaker.talk_s, 0);
    document.body.classList.toggle("with-speakers", hasSpeakers || this.#rows.size > 0);
    write(element("headcount"), speakers.length > 1 ? `${speakers.length} speakers` : "");
    write(element("span"), ago(spanS));
    write(element("half-span"), ago(spanS / 2));
    speakers.forEach((speaker, i) => {
      const row = rows[i];
      const [node, colour] = [row.node, this.scene.colourOf(speaker.speaker_id)];
      const isSpeaking = online && speaker.ongoing.length > 0;
      if (isSpeaking && !node.matches(".speaking")) reveal(node);
      node.classList.toggle("speaking", isSpeaking);
      node.style.setProperty("--colour", `var(--talker-${colour})`);
      row.showName(this.unsentNames.of(idsOf(speaker)) ?? speaker.name, speaker.other_names);
      row.showTalk(speaker, totalS, latestS, spanS);
    });
    this.#fitNames();
  }

  /** The shortest that holds every turn, but none that would show forgotten turns as silence. */
  get #spanS() {
    const { minutes, latestS } = this.scene;
    const reachS = latestS - (minutes.firstStartS ?? latestS);
    if (minutes.isCut) return SPANS_S.findLast((span) => span <= reachS) ?? SPANS_S[0];
    return SPANS_S.find((span) => span >= reachS) ?? SPANS_S.at(-1);
  }

  /** Returns the speakers' rows. */
  #arrange(speakers) {
    const { run_id } = this.scene.hello;
    const keys = speakers.map((speaker) => `${run_id} ${speaker.speaker_id}`);
    for (const [key, row] of this.#rows) {
      if (keys.includes(key)) continue;
      // Without its field, the rest of a name would be taken for shortcuts.
      if (row.isBeingNamed) {
        row.showGone(key.startsWith(run_id) ? this.#fateOf(row.speakerId) : "Before the restart");
      } else {
        row.node.remove();
        this.#rows.delete(key);
      }
    }
    let previous = null;
    return speakers.map(({ speaker_id }, i) => {
      if (!this.#rows.has(keys[i])) {
        const onName = (name) => this.unsentNames.add(run_id, speaker_id, name);
        const row = new SpeakerRow(speaker_id, onName);
        this.#rows.set(keys[i], row);
        if (previous) previous.node.after(row.node);
        else element("speakers").prepend(row.node);
      }
      return (previous = this.#rows.get(keys[i]));
    });
  }

  #fateOf(speakerId) {
    const heir = this.scene.minutes.find(speakerId);
    return heir ? `This is speaker ${heir.speaker_id}, who will get the name` : "No longer listed";
  }

  /** The fields are as wide as the longest name, which a hidden element measures. */
  #fitNames() {
    write(element("ruler"), [...this.#rows.values()].map((row) => row.input.value).join("\n"));
    element("minutes").style.setProperty("--name-width", `${element("ruler").offsetWidth}px`);
  }
}

/** Scrolls a long list to the row, unless the user is at work in it. The page stays still. */
function reveal(row) {
  const list = row.parentElement;
  if (list.matches(":hover, :focus-within")) return;
  const least = row.offsetTop + row.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, least), row.offsetTop);
}
