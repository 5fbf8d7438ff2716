// The presenter's controls: the sensitivity, and where 0° points.

import { formatDegrees, wrap } from "../angles.js";
import { element, write } from "./readouts.js";

// "I am at 0°" takes the first talker to speak alone for this long, so that a cough will not do.
const ALONE_S = 0.8;
// A slider that is in the hand must not jump back to a value that the server has yet to replace.
const HELD_MS = 1000;

export class Tuning {
  #touchedMs = -Infinity;
  /** While it waits for a voice: {trackId, sinceS}. */
  #waiting = null;

  constructor(scene, send) {
    this.scene = scene;
    this.send = send;
    element("sensitivity").oninput = () => this.nudge(0);
    element("zero").onclick = () => this.#wait(this.#waiting ? null : {});
    element("unzero").onclick = () => send({ type: "tune", rotate_deg: 0 });
  }

  /** The slider holds the logarithm of the ratio. */
  nudge(steps) {
    const slider = element("sensitivity");
    slider.stepUp(steps);
    this.#touchedMs = performance.now();
    this.send({ type: "tune", sensitivity: Number((10 ** slider.valueAsNumber).toPrecision(2)) });
  }

  show() {
    const { sensitivity, rotate_deg } = this.scene.hello;
    const slider = element("sensitivity");
    if (performance.now() > this.#touchedMs + HELD_MS) slider.value = Math.log10(sensitivity);
    slider.ariaValueText = `${sensitivity} times`;
    write(element("ratio"), `×${sensitivity}`);
    write(element("unzero"), `Undo ${formatDegrees(rotate_deg)}`);
    element("unzero").hidden = !rotate_deg;
  }

  hear(frame) {
    if (!this.#waiting) return;
    const speaking = frame.tracks.filter((track) => track.active);
    const alone = speaking.length === 1 ? speaking[0] : null;
    if (!alone || alone.track_id !== this.#waiting.trackId) {
      this.#waiting = { trackId: alone?.track_id, sinceS: frame.time_s };
    } else if (frame.time_s - this.#waiting.sinceS >= ALONE_S) {
      const rotate_deg = wrap(this.scene.hello.rotate_deg + alone.azimuth_deg);
      this.send({ type: "tune", rotate_deg });
      this.#wait(null);
    }
  }

  #wait(waiting) {
    this.#waiting = waiting;
    element("zero").ariaPressed = String(Boolean(waiting));
    write(element("zero").firstChild, waiting ? "Speak, alone…" : "I am at 0°");
  }
}
