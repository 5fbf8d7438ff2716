// A replay's controls: pause, seek, and listening in step with the tracks.

import { endpoint, refusal } from "../state/connection.js";
import { clock } from "../text.js";
import { element, write } from "./readouts.js";
import { Slider } from "./slider.js";

export const SKIP_S = 5;
// Beyond this the sound jumps to the tracks. Within it, its pace is bent, which is not heard.
const JUMP_S = 0.3;
const BEND = 0.06;
const IN_STEP_S = 0.03;
const FASTEST_SOUND = 4;
// A seek that the server has not confirmed by now was overtaken by another viewer's, or lost.
const SEEK_PATIENCE_MS = 3000;
const SAME_POSITION_S = 0.001;

export class Transport {
  /** The newest seek that the server has yet to confirm: {positionS, untilMs}. */
  #sought = null;
  #slider = new Slider(element("position"), (positionS) => this.#seek(positionS));
  #listening = false;
  #runId = null;

  constructor(scene, send, notice) {
    this.scene = scene;
    this.send = send;
    element("play").onclick = () => send({ type: scene.flowing ? "pause" : "play" });
    element("listen").onclick = () => this.#listen(!this.#listening);
    element("sound").onerror = async () => {
      this.#listen(false);
      notice.flash((await refusal("audio")) || "The recording's sound could not be played");
    };
  }

  skip(byS) {
    if (this.scene.online && !element("transport").hidden) this.#seek(this.#targetS + byS);
  }

  /** Takes each status. */
  hear({ position_s }) {
    if (Math.abs(position_s - this.#sought?.positionS) < SAME_POSITION_S) this.#sought = null;
  }

  show() {
    const { hello, flowing, positionS } = this.scene;
    const { kind, duration_s, speed } = hello.source;
    element("transport").hidden = kind !== "replay";
    if (this.#listening && hello.run_id !== this.#runId) this.#listen(false);
    if (kind !== "replay") return;
    const slider = element("position");
    slider.max = duration_s;
    slider.ariaValueText = clock(this.#slider.show(this.#targetS));
    write(element("clock"), `${slider.ariaValueText} / ${clock(duration_s)}`);
    element("play").classList.toggle("stopped", !flowing);
    element("play").ariaLabel = flowing ? "Pause" : "Play";
    element("listen").hidden = speed > FASTEST_SOUND;
    this.#keepInStep(flowing && this.#listening, positionS, speed);
  }

  /** Where the replay is, or is about to be. */
  get #targetS() {
    const isSeeking = this.scene.online && performance.now() < this.#sought?.untilMs;
    return isSeeking ? this.#sought.positionS : this.scene.positionS;
  }

  #seek(askedS) {
    const { source, status } = this.scene.hello;
    const positionS = Math.min(Math.max(askedS, 0), source.duration_s);
    this.#sought = { positionS, untilMs: performance.now() + SEEK_PATIENCE_MS };
    if (status.state === "ended") this.send({ type: "pause" }); // or the seek would set it playing
    this.send({ type: "seek", position_s: positionS });
  }

  #listen(on) {
    this.#listening = on;
    element("listen").ariaPressed = String(on);
    if (!on) return;
    const { run_id } = this.scene.hello;
    const sound = element("sound");
    if (run_id !== this.#runId || sound.error) sound.src = endpoint("audio", { run_id });
    this.#runId = run_id;
    this.#play(); // A phone allows sound only if it starts within the tap.
  }

  #play() {
    // It rejects when a pause interrupts it, and a failure to load reaches onerror.
    element("sound").play().catch(() => {});
  }

  #keepInStep(audible, positionS, speed) {
    const sound = element("sound");
    if (!audible) return sound.pause();
    if (sound.seeking || sound.readyState < sound.HAVE_CURRENT_DATA) return;
    const lateS = positionS - sound.currentTime;
    if (Math.abs(lateS) > JUMP_S * speed) sound.currentTime = positionS;
    const bend = Math.abs(lateS) > IN_STEP_S * speed ? Math.sign(lateS) * BEND : 0;
    sound.playbackRate = speed * (1 + bend);
    if (sound.paused && !sound.ended) this.#play();
  }
}
