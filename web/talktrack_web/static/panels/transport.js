// A replay's controls: pause, seek, and listening in step with the tracks.

import { endpoint } from "../state/connection.js";
import { clock, element, write } from "./readouts.js";

export const SKIP_S = 5;
// Beyond this the sound jumps to the tracks. Within it, its pace is bent, which is not heard.
const JUMP_S = 0.3;
const BEND = 0.06;
const IN_STEP_S = 0.03;
const FASTEST_SOUND = 4;

export class Transport {
  #dragging = false;
  #listening = false;
  #runId = null;

  constructor(scene, send, complain) {
    this.scene = scene;
    this.send = send;
    const slider = element("position");
    slider.oninput = () => (this.#dragging = true);
    slider.onchange = () => this.#seek(slider.valueAsNumber);
    slider.onpointerup = slider.onpointercancel = () => setTimeout(() => (this.#dragging = false));
    element("play").onclick = () => send({ type: scene.flowing ? "pause" : "play" });
    element("listen").onclick = () => this.#listen(!this.#listening);
    element("sound").onerror = () => {
      this.#listen(false);
      complain("The recording's sound could not be loaded.");
    };
  }

  skip(byS) {
    if (!element("transport").hidden) this.#seek(this.scene.positionS + byS);
  }

  show(online) {
    const { hello, flowing, positionS } = this.scene;
    const { kind, duration_s, speed } = hello.source;
    element("transport").hidden = kind !== "replay";
    if (this.#listening && hello.run_id !== this.#runId) this.#listen(false);
    if (kind !== "replay") return;
    const slider = element("position");
    slider.max = duration_s;
    if (!this.#dragging) slider.value = positionS;
    slider.ariaValueText = clock(slider.valueAsNumber);
    write(element("clock"), `${clock(slider.valueAsNumber)} / ${clock(duration_s)}`);
    element("play").classList.toggle("stopped", !flowing);
    element("play").ariaLabel = flowing ? "Pause" : "Play";
    element("listen").hidden = speed > FASTEST_SOUND;
    this.#keepInStep(online && flowing && this.#listening, positionS, speed);
  }

  #seek(positionS) {
    this.#dragging = false;
    this.send({ type: "seek", position_s: Math.max(positionS, 0) });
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
