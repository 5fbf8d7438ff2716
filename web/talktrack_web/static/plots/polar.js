// The room from above: 0° to the right, and azimuth counter-clockwise.

import { formatDegrees, radians, wrap } from "../angles.js";
import { directionOf } from "../text.js";
import { fade, theme } from "../theme.js";
import { Plot, easing } from "./plot.js";

// Radii, as shares of the dial's.
const MICROPHONES = 0.165;
const MICROPHONE = 0.046;
const HUB = 0.235;
const POWER = 0.7;
const TALKERS = 0.86;
const TRAIL_END = 0.6;
const BADGE = 0.062;
const NAME_WIDTH = 1;

const TRAIL_S = 4;
const TRAIL_SMOOTHING = 0.3;
const LOUD_DB = 30;
// The power map's scale follows its recent peak, but stays above what noise reaches.
const LEAST_POWER_SCALE = 0.2;
const POWER_MEMORY_S = 2;

export class Polar extends Plot {
  #radius = 0;
  #power = [];
  #powerScale = LEAST_POWER_SCALE;
  /** By talker: the smoothed values that are on the screen. */
  #shown = new WeakMap();

  draw(scene, stepS) {
    if (!this.begin()) return;
    this.#radius = Math.min(this.width / 2 - 2.5 * theme.rem, this.height / 2 - 1.7 * theme.rem);
    if (this.#radius <= 0) return;
    this.pen.translate(this.width / 2, this.height / 2);
    const { array } = scene.hello;
    const talkers = [...scene.talkers.values()]
      .map((talker) => [talker, this.#smooth(talker, stepS)])
      .filter(([, shown]) => shown.opacity > 0.02);
    this.#drawDial(array);
    this.#drawPower(scene.frame?.power_map, stepS);
    for (const [talker, shown] of talkers) this.#drawWedge(talker, shown);
    for (const [talker, shown] of talkers) this.#drawTrail(talker, shown, scene.timeS);
    this.#drawArray(scene);
    for (const [talker, shown] of talkers) this.#drawTalker(talker, shown);
    for (const [talker, shown] of talkers) {
      this.#drawName(scene.minutes.nameOf(talker.track.speaker_id), shown);
    }
  }

  get #badgeRadius() {
    return Math.max(BADGE * this.#radius, 0.85 * theme.rem);
  }

  #at(azimuthDeg, share) {
    const [angle, radius] = [radians(azimuthDeg), share * this.#radius];
    return [radius * Math.cos(angle), -radius * Math.sin(angle)];
  }

  #sector(fromDeg, toDeg, share) {
    this.path([[0, 0]]);
    this.pen.arc(0, 0, share * this.#radius, -radians(fromDeg), -radians(toDeg), true);
    return this;
  }

  #glow(colour, from, to, [inner, outer]) {
    const glow = this.pen.createRadialGradient(0, 0, from * this.#radius, 0, 0, to * this.#radius);
    glow.addColorStop(0, fade(colour, inner));
    glow.addColorStop(1, fade(colour, outer));
    return glow;
  }

  #smooth(talker, stepS) {
    const { track, alive } = talker;
    const fresh = { azimuth: track.azimuth_deg, spread: 0, voice: 0, loudness: 0, opacity: 0 };
    const shown = this.#shown.get(talker) ?? fresh;
    const [quick, slow] = [easing(stepS, 0.07), easing(stepS, 0.14)];
    const speaking = Number(alive && track.active);
    shown.azimuth += quick * wrap(track.azimuth_deg - shown.azimuth);
    shown.loudness += quick * (speaking * Math.min(track.level_db / LOUD_DB, 1) - shown.loudness);
    shown.spread += slow * (Math.min(2 * track.azimuth_std_deg, 90) - shown.spread);
    shown.voice += slow * (speaking - shown.voice);
    shown.opacity += slow * (Number(alive) - shown.opacity);
    this.#shown.set(talker, shown);
    return shown;
  }

  #drawDial({ front: [x, y, z] }) {
    this.circle([0, 0], this.#radius).fill(this.#glow(theme.raised, 0, 1, [0.15, 0.75]));
    this.stroke(theme.line, 1.5);
    for (const share of [0.47, POWER]) this.circle([0, 0], share * this.#radius).stroke(theme.line);
    for (let deg = -175; deg <= 180; deg += 5) {
      const major = deg % 30 === 0;
      if (major) this.path([this.#at(deg, HUB), this.#at(deg, 1)]).stroke(fade(theme.line, 0.7));
      this.path([this.#at(deg, major ? 0.965 : 0.985), this.#at(deg, 1)]).stroke(theme.faint);
      if (!major) continue;
      const margin = theme.rem * (0.9 + 0.5 * Math.abs(Math.cos(radians(deg))));
      const style = deg ? {} : { colour: theme.text, size: theme.rem, bold: true };
      this.text(formatDegrees(deg), this.#at(deg, 1 + margin / this.#radius), style);
    }
    // A line, or an upright plane, cannot tell its back from its front.
    if (Math.hypot(x, y) > 10 * Math.abs(z)) {
      const backDeg = (Math.atan2(-y, -x) * 180) / Math.PI;
      this.#sector(backDeg - 90, backDeg + 90, 0.995).fill(fade(theme.card, 0.8));
      this.text("behind", this.#at(backDeg, 0.6));
    }
  }

  #drawPower(map, stepS) {
    if (!map) return (this.#power = []);
    // It rises with a syllable and sinks slowly, or it would flicker.
    const [rise, sink] = [easing(stepS, 0.06), easing(stepS, 0.4)];
    this.#power = map.map((value, i) => {
      const before = this.#power[i] ?? 0;
      return before + (value > before ? rise : sink) * (value - before);
    });
    const kept = this.#powerScale * Math.exp(-stepS / POWER_MEMORY_S);
    this.#powerScale = Math.max(kept, LEAST_POWER_SCALE, ...this.#power);
    // What is there in every direction is reverberation, and would hide the peaks.
    const floor = 0.8 * Math.min(...this.#power);
    const points = this.#power.map((value, i) => {
      const height = (value - floor) / (this.#powerScale - floor);
      return this.#at((360 * i) / map.length, HUB + (POWER - HUB) * height);
    });
    // A curve through the midpoints, so that the map's steps do not show as corners.
    const between = (i) => points.at(i - 1).map((value, k) => (value + points[i][k]) / 2);
    this.path([between(0)]);
    points.forEach((point, i) => {
      this.pen.quadraticCurveTo(...point, ...between((i + 1) % points.length));
    });
    this.fill(this.#glow(theme.power, HUB, POWER, [0.14, 0.55]));
    this.stroke(fade(theme.power, 0.85), 1.5);
  }

  #drawWedge(talker, { azimuth, spread, voice, opacity }) {
    const colour = theme.talkers[talker.track.colour];
    const strength = opacity * (0.16 + 0.4 * voice);
    this.#sector(azimuth - spread, azimuth + spread, 1);
    this.fill(this.#glow(colour, HUB, 1, [0.5 * strength, strength]));
    this.pen.beginPath();
    this.pen.arc(0, 0, this.#radius, -radians(azimuth - spread), -radians(azimuth + spread), true);
    this.stroke(fade(colour, opacity * (0.4 + 0.6 * voice)), 0.014 * this.#radius);
  }

  /** Older places sink toward the centre, so that a talker who turns back does not cover them. */
  #drawTrail(talker, { azimuth, opacity }, nowS) {
    const points = talker.points.filter((point) => nowS - point.time_s < TRAIL_S).reverse();
    let from = this.#at(azimuth, TALKERS);
    this.pen.lineCap = "butt"; // Round ends would overlap, and show as beads.
    for (const point of points) {
      const age = (nowS - point.time_s) / TRAIL_S;
      azimuth += TRAIL_SMOOTHING * wrap(point.azimuth_deg - azimuth);
      const to = this.#at(azimuth, TALKERS + (TRAIL_END - TALKERS) * age);
      const strength = opacity * (1 - age) * (point.active ? 0.95 : 0.3);
      const colour = theme.talkers[point.colour];
      this.path([from, to]).stroke(fade(colour, strength), this.#radius * (0.026 - 0.02 * age));
      from = to;
    }
    this.pen.lineCap = "round";
  }

  #drawArray(scene) {
    const { microphones_m, channels } = scene.hello.array;
    const reachM = Math.max(...microphones_m.map(([x, y]) => Math.hypot(x, y)));
    const scale = (MICROPHONES * this.#radius) / reachM;
    const places = microphones_m.map(([x, y]) => [x * scale, -y * scale]);
    const size = MICROPHONE * this.#radius;
    this.circle([0, 0], HUB * this.#radius).fill(theme.card).stroke(theme.line, 1.5);
    const isFaulty = (i) => Boolean(scene.faultOf(channels[i]));
    places.forEach((place, i) => {
      this.circle(place, size / 4).fill(isFaulty(i) ? theme.bad : theme.faint);
    });
    // Each that has room gets a numbered disc over its dot, and the faulty come first.
    const numbered = [];
    for (const i of [...places.keys()].sort((a, b) => isFaulty(b) - isFaulty(a))) {
      const [x, y] = places[i];
      if (numbered.some(([u, v]) => Math.hypot(x - u, y - v) < 2 * size)) continue;
      numbered.push([x, y]);
      const [fill, colour] = isFaulty(i) ? [theme.bad, theme.card] : [theme.raised, theme.text];
      this.circle([x, y], size).fill(fill).stroke(theme.faint, 1.2);
      this.text(channels[i], [x, y], { colour, size: 1.2 * size });
    }
  }

  #drawTalker(talker, { azimuth, voice, loudness, opacity }) {
    const place = this.#at(azimuth, TALKERS);
    const radius = this.#badgeRadius;
    this.pen.globalAlpha = opacity;
    this.circle(place, radius * (1 + 0.8 * loudness));
    this.fill(fade(theme.talkers[talker.track.colour], 0.25));
    this.badge(talker, place, radius * (0.8 + 0.2 * voice), voice > 0.5);
    this.pen.globalAlpha = 1;
  }

  /** On a plate beside the disc, toward the dial's middle line, where there is always room. */
  #drawName(name, { azimuth, voice, opacity }) {
    if (!name) return;
    const [discX, y] = this.#at(azimuth, TALKERS);
    const style = { colour: theme.text, size: theme.rem, bold: true, direction: directionOf(name) };
    const { text, width } = this.shorten(name, NAME_WIDTH * this.#radius, style);
    const mostX = this.width / 2 - width / 2 - style.size;
    const x = Math.min(Math.max(discX, -mostX), mostX);
    const middle = y - Math.sign(y || -1) * (1.3 * this.#badgeRadius + style.size);
    this.pen.globalAlpha = opacity * (0.55 + 0.45 * voice);
    this.path([[x - width / 2, middle], [x + width / 2, middle]]);
    this.stroke(fade(theme.card, 0.85), 1.5 * style.size).text(text, [x, middle], style);
    this.pen.globalAlpha = 1;
  }
}
