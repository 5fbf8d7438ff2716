// Azimuth over time, scrolling to the left.

import { formatDegrees } from "../angles.js";
import { HISTORY_S } from "../state/scene.js";
import { clock } from "../text.js";
import { fade, theme } from "../theme.js";
import { Plot, easing } from "./plot.js";

const TICK_S = 5;
// Points further apart than this are not joined: frames were missed between them.
const LONGEST_STEP_S = 0.5;

export class Chart extends Plot {
  showCandidates = false;
  #nowS = 0;
  #area;

  draw(scene, stepS) {
    if (!this.begin()) return;
    const { rem } = theme;
    this.#area = {
      left: 3.2 * rem,
      right: this.width - rem,
      top: 0.8 * rem,
      bottom: this.height - 1.7 * rem,
    };
    this.#advance(scene, stepS);
    this.#drawAxes();
    const { left, right, top, bottom } = this.#area;
    this.pen.save();
    this.path([[left, top], [right, top], [right, bottom], [left, bottom]]).pen.clip();
    for (const gap of scene.unwatched) this.#drawGap(gap, theme.faint, "not connected");
    for (const gap of scene.gaps) this.#drawGap(gap, theme.bad, "lost");
    scene.splices.forEach((splice, i) => this.#drawSplice(splice, scene.splices[i + 1]));
    if (this.showCandidates) this.#drawCandidates(scene.candidates);
    for (const talker of scene.talkers.values()) this.#drawTrack(talker, scene.hello.source.speed);
    this.pen.restore();
    for (const talker of scene.talkers.values()) {
      const { time_s, azimuth_deg, active } = talker.track;
      const [x, y] = [talker.alive ? right : this.#x(time_s), this.#y(azimuth_deg)];
      if (x > left) this.badge(talker, [x, y], 0.66 * rem, talker.alive && active);
    }
  }

  /** Frames come unevenly, so the chart's clock runs by itself and is only pulled toward them. */
  #advance(scene, stepS) {
    const { speed } = scene.hello.source;
    if (scene.flowing) this.#nowS += stepS * speed;
    const errorS = scene.timeS - this.#nowS;
    this.#nowS += errorS * (Math.abs(errorS) > speed ? 1 : easing(stepS, 0.15));
  }

  #x(timeS) {
    const { left, right } = this.#area;
    return right - ((this.#nowS - timeS) / HISTORY_S) * (right - left);
  }

  #y(azimuthDeg) {
    const { top, bottom } = this.#area;
    return top + ((180 - azimuthDeg) / 360) * (bottom - top);
  }

  #drawAxes() {
    const { left, right, top, bottom } = this.#area;
    for (let deg = -180; deg <= 180; deg += 90) {
      const y = this.#y(deg);
      this.path([[left, y], [right, y]]).stroke(deg ? theme.line : fade(theme.faint, 0.7));
      const label = deg === -180 ? "−180°" : formatDegrees(deg);
      const hasRoom = deg % 180 === 0 || bottom - top > 4 * theme.rem;
      if (hasRoom) this.text(label, [left - 0.5 * theme.rem, y], { align: "right" });
    }
    for (let agoS = 0; agoS <= HISTORY_S; agoS += TICK_S) {
      const x = this.#x(this.#nowS - agoS);
      this.path([[x, top], [x, bottom]]).stroke(fade(theme.line, 0.6));
      this.text(agoS ? `−${agoS} s` : "now", [x, bottom + 1.15 * theme.rem]);
    }
  }

  #drawGap({ time_s, duration_s }, colour, label) {
    const { left, top, bottom } = this.#area;
    const [from, to] = [Math.max(this.#x(time_s), left), this.#x(time_s + duration_s) + 1];
    this.path([[from, top], [to, top], [to, bottom], [from, bottom]]).fill(fade(colour, 0.18));
    const fits = to - from > 0.6 * label.length * theme.rem;
    if (fits) this.text(label, [(from + to) / 2, top + theme.rem]);
  }

  /** Its label goes after it, or before it while it is the newest and too near the edge. */
  #drawSplice({ time_s, position_s }, next) {
    const { right, top, bottom } = this.#area;
    const [x, { rem }] = [Math.min(this.#x(time_s), right - 1), theme];
    this.path([[x, top], [x, bottom]]).stroke(theme.warning, 1.5, [5, 4]);
    const fits = (next ? this.#x(next.time_s) : right) - x > 6.5 * rem;
    if (next && !fits) return;
    const style = { colour: theme.warning, align: fits ? "left" : "right" };
    const place = [x + (fits ? 0.4 : -1) * rem, top + 0.7 * rem];
    this.text(`jump to ${clock(position_s)}`, place, style);
  }

  /** Dots for speakers and crosses for noise, so that their shapes tell them apart too. */
  #drawCandidates(candidates) {
    const size = Math.max(1.3, 0.1 * theme.rem);
    const [dots, crosses] = [new Path2D(), new Path2D()];
    for (const { time_s, azimuth_deg, is_speaker } of candidates) {
      const [x, y] = [this.#x(time_s), this.#y(azimuth_deg)];
      if (is_speaker) {
        dots.moveTo(x + size, y);
        dots.arc(x, y, size, 0, 2 * Math.PI);
      } else {
        for (const side of [-size, size]) {
          crosses.moveTo(x - size, y - side);
          crosses.lineTo(x + size, y + side);
        }
      }
    }
    Object.assign(this.pen, { strokeStyle: theme.faint, lineWidth: 0.8, fillStyle: theme.text });
    this.pen.setLineDash([]);
    this.pen.stroke(crosses);
    this.pen.fill(dots);
  }

  #drawTrack(talker, speed) {
    // Thinner under candidates, which it would otherwise hide.
    const width = (this.showCandidates ? 0.1 : 0.2) * theme.rem;
    for (const points of stretches(talker.points, LONGEST_STEP_S * Math.max(speed, 1))) {
      const line = (stds) =>
        points.map((p) => [this.#x(p.time_s), this.#y(p.azimuth_deg + stds * p.azimuth_std_deg)]);
      const { active } = points.at(-1);
      const colour = theme.talkers[points.at(-1).colour];
      this.path([...line(2), ...line(-2).reverse()]).fill(fade(colour, active ? 0.25 : 0.09));
      this.path(line(0)).stroke(fade(colour, active ? 1 : 0.45), active ? width : 1);
    }
  }
}

/** Cuts a track where it wraps around or frames are missing, and at each pause and new speaker. */
function stretches(points, longestStepS) {
  const found = [];
  points.forEach((point, i) => {
    const last = points[i - 1];
    const joined =
      last &&
      Math.abs(point.azimuth_deg - last.azimuth_deg) < 180 &&
      point.time_s - last.time_s < longestStepS;
    if (!joined) found.push([point]);
    else if (point.active === last.active && point.colour === last.colour) found.at(-1).push(point);
    else found.push([last, point]);
  });
  return found;
}
