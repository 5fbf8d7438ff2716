// "I am at 0°": turns the azimuths to the next person who begins to speak alone, and undoes that.

import { formatDegrees, wrap } from "../angles.js";
import { element, write } from "./readouts.js";

// They must speak alone for this long, so that a cough will not do.
const ALONE_S = 0.8;
// A track that has been silent for less than this is still in its sentence.
const BREATH_S = 0.5;
// The server keeps a rotation to a hundredth of a degree.
const SAME_DEG = 0.02;

export class Zero {
  /** While it waits for a voice: {trackId, sinceS} of whoever speaks alone. */
  #waiting = null;
  /** By track: when those were last active who have spoken on since before the press. */
  #midSentence = new Map();
  /** This page's turns, oldest first, each {run_id, fromDeg, toDeg}. */
  #turns = [];

  constructor(scene, send) {
    this.scene = scene;
    this.send = send;
    element("zero").onclick = () => (this.#waiting ? this.cancel() : this.#wait());
    element("unzero").onclick = () => send({ type: "tune", rotate_deg: this.#undoable.fromDeg });
  }

  cancel() {
    this.#waiting = null;
  }

  /** What the user must do now, if anything. */
  get hint() {
    if (!this.#waiting) return "";
    const { flowing, hello } = this.scene;
    const stalled = hello.source.kind === "replay" ? "play the replay" : "wait for the audio";
    const task = this.#midSentence.size ? "wait for a pause, then speak alone" : "speak alone";
    return `To set 0°, ${flowing ? task : `first ${stalled}`}. Escape or the same button cancels`;
  }

  show() {
    if (!this.scene.online) this.cancel();
    element("zero").ariaPressed = String(Boolean(this.#waiting));
    write(element("zero").firstChild, this.#waiting ? "Cancel" : "I am at 0°");
    const turn = this.#undoable;
    element("unzero").disabled = !turn;
    if (turn) element("unzero").title = `Back to a rotation of ${formatDegrees(turn.fromDeg)}`;
  }

  hear({ time_s, tracks }) {
    if (!this.#waiting) return;
    const speaking = tracks.filter((track) => track.active);
    for (const [trackId, activeS] of this.#midSentence) {
      const goesOn = speaking.some((track) => track.track_id === trackId);
      if (goesOn) this.#midSentence.set(trackId, time_s);
      else if (time_s - activeS > BREATH_S) this.#midSentence.delete(trackId);
    }
    const [first] = speaking;
    const alone = speaking.length === 1 && !this.#midSentence.has(first.track_id) ? first : null;
    if (!alone || alone.track_id !== this.#waiting.trackId) {
      this.#waiting = { trackId: alone?.track_id, sinceS: time_s };
    } else if (time_s - this.#waiting.sinceS >= ALONE_S) {
      this.#turnBy(alone.azimuth_deg);
    }
  }

  /** The turn that led to the present rotation. After another viewer's, there is none to undo. */
  get #undoable() {
    const { run_id, rotate_deg } = this.scene.hello;
    return this.#turns.findLast(
      (turn) => turn.run_id === run_id && Math.abs(wrap(turn.toDeg - rotate_deg)) < SAME_DEG,
    );
  }

  #wait() {
    this.#waiting = {};
    this.#midSentence.clear();
    for (const { track, points } of this.scene.live) {
      const activeS = points.findLast((point) => point.active)?.time_s;
      if (this.scene.latestS - activeS <= BREATH_S) this.#midSentence.set(track.track_id, activeS);
    }
  }

  #turnBy(deg) {
    const { run_id, rotate_deg } = this.scene.hello;
    const toDeg = wrap(rotate_deg + deg);
    if (Math.abs(deg) >= SAME_DEG) this.#turns.push({ run_id, fromDeg: rotate_deg, toDeg });
    this.send({ type: "tune", rotate_deg: toDeg });
    this.cancel();
  }
}
