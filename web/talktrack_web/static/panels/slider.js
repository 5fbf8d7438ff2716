// A range input whose value goes to every viewer, so that a scroll of the page must not set it.

export class Slider {
  #isHeld = false;
  #isScrolling = false;
  #isTouched = false;

  /** `onChoose` gets the value at the release, and with `isLive` also while a mouse drags it. */
  constructor(input, onChoose, isLive = false) {
    this.input = input;
    const on = (type, listener) => input.addEventListener(type, listener);
    on("pointerdown", ({ pointerType }) => {
      [this.#isHeld, this.#isScrolling, this.#isTouched] = [true, false, pointerType !== "mouse"];
    });
    // A browser moves the thumb to the finger at once, and only then finds that it is scrolling.
    on("pointercancel", () => ([this.#isHeld, this.#isScrolling] = [false, true]));
    addEventListener("pointerup", () => setTimeout(() => (this.#isHeld = false)));
    for (const type of ["keydown", "blur"]) on(type, () => (this.#isScrolling = false));
    on("input", () => isLive && !this.#isTouched && onChoose(input.valueAsNumber));
    on("change", () => {
      if (!this.#isScrolling) onChoose(input.valueAsNumber);
      this.#isHeld = false;
    });
  }

  /** Returns the value on the screen, which is the user's while they hold the thumb. */
  show(value) {
    if (!this.#isHeld) this.input.value = value;
    return this.#isHeld ? this.input.valueAsNumber : value;
  }
}
