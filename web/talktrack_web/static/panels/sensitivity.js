// The tracker's sensitivity, which is the same for every viewer. The slider holds its logarithm.

import { element, write } from "./readouts.js";
import { Slider } from "./slider.js";

const STEP_DECADES = 0.1;
// The protocol's reach either side of 1. The slider has half of it, until a value lies beyond.
const MOST_DECADES = 3;
// For this long, a key steps on from the value that was sent, which the server has yet to confirm.
const HELD_MS = 1000;

export class Sensitivity {
  #sent = { value: 1, untilMs: 0 };
  #slider = new Slider(element("sensitivity"), (decades) => this.#choose(decades), true);

  constructor(scene, send) {
    this.scene = scene;
    this.send = send;
    element("reset").onclick = () => this.#set(scene.hello.initial_sensitivity);
  }

  nudge(steps) {
    if (!this.scene.online) return;
    this.#choose(STEP_DECADES * (Math.round(Math.log10(this.#value) / STEP_DECADES) + steps));
  }

  show() {
    const { sensitivity, initial_sensitivity } = this.scene.hello;
    const { input } = this.#slider;
    const decades = Math.log10(this.#value);
    // The slider only ever widens, or its thumb would jump in the hand.
    if (Math.abs(decades) > Number(input.max) + STEP_DECADES / 2) {
      Object.assign(input, { min: -MOST_DECADES, max: MOST_DECADES });
    }
    this.#slider.show(decades);
    input.ariaValueText = `${sensitivity} times`;
    write(element("ratio"), `×${sensitivity}`);
    element("reset").disabled = sensitivity === initial_sensitivity;
    element("reset").title = element("reset").ariaLabel = `Reset to ×${initial_sensitivity}`;
  }

  get #value() {
    return performance.now() < this.#sent.untilMs ? this.#sent.value : this.scene.hello.sensitivity;
  }

  #choose(decades) {
    const allowed = Math.min(Math.max(decades, -MOST_DECADES), MOST_DECADES);
    this.#set(Number((10 ** allowed).toPrecision(2)));
  }

  #set(value) {
    this.#sent = { value, untilMs: performance.now() + HELD_MS };
    this.send({ type: "tune", sensitivity: value });
  }
}
