// A level meter for each microphone.

import { fade, theme } from "../theme.js";
import { Plot, easing } from "./plot.js";

const FLOOR_DBFS = -80;
// A full-scale sine is at -3 dBFS, and speech clips well before its mean level gets there.
const HOT_DBFS = -10;
const PEAK_FALL_DB_S = 10;
// In rem.
const LABEL_LINE = 0.85;

export class Meters extends Plot {
  #levels = [];
  #peaks = [];

  draw(scene, stepS) {
    if (!this.begin()) return;
    const { rem } = theme;
    const { channels } = scene.hello.array;
    const [left, top] = [2.1 * rem, 0.45 * rem];
    const pitch = (this.width - left) / channels.length;
    // Labels that would run together take turns on two lines.
    const labelLines = pitch < (0.35 + 0.5 * `${Math.max(...channels)}`.length) * rem ? 2 : 1;
    const bottom = this.height - (1.3 + LABEL_LINE * (labelLines - 1)) * rem;
    const y = (dbfs) => top + ((bottom - top) * Math.min(dbfs, 0)) / FLOOR_DBFS;
    for (let dbfs = 0; dbfs >= FLOOR_DBFS; dbfs += FLOOR_DBFS / 2) {
      this.text(`${dbfs}`.replace("-", "−"), [left - 0.4 * rem, y(dbfs)], { align: "right" });
    }
    channels.forEach((channel, i) => {
      const [level, peak] = this.#smooth(i, scene.frame?.levels_dbfs?.[i], stepS);
      const [x, half] = [left + (i + 0.5) * pitch, Math.min(0.32 * pitch, 0.8 * rem)];
      const bar = (from, to, colour) => {
        this.pen.beginPath();
        this.pen.roundRect(x - half, from, 2 * half, to - from, 2);
        this.fill(colour);
      };
      const fault = scene.faultOf(channel);
      bar(top, bottom, fault ? fade(theme.bad, 0.2) : theme.raised);
      bar(y(level), bottom, fault || level > HOT_DBFS ? theme.bad : fade(theme.power, 0.75));
      if (peak > FLOOR_DBFS) bar(y(peak), y(peak) + 2, theme.text);
      const size = Math.min(0.78 * rem, 1.3 * pitch);
      this.text(channel, [x, bottom + (0.8 + LABEL_LINE * (i % labelLines)) * rem], { size });
      if (fault?.left_out) this.text("✕", [x, top + size], { size, colour: theme.bad });
    });
  }

  /** It rises quickly and falls slowly, as meters do. */
  #smooth(i, heardDbfs, stepS) {
    const target = Math.max(heardDbfs ?? FLOOR_DBFS, FLOOR_DBFS);
    const before = this.#levels[i] ?? FLOOR_DBFS;
    this.#levels[i] = before + easing(stepS, target > before ? 0.02 : 0.15) * (target - before);
    const held = heardDbfs === undefined ? target : (this.#peaks[i] ?? target);
    this.#peaks[i] = Math.max(target, held - PEAK_FALL_DB_S * stepS);
    return [this.#levels[i], this.#peaks[i]];
  }
}
