// What the server has said so far, in the form that the plots draw.

import { wrap } from "./angles.js";

export const HISTORY_S = 20;
export const COLOURS = 6;
const SAME_PLACE_DEG = 20;
// Where frames stop coming, the clock runs on for only this long.
const CLOCK_REACH_S = 0.15;

export class Scene {
  hello = null;
  load = null;
  frame = null;
  /** By track id: {colour, track, points, alive}. Ended ones stay while the chart shows them. */
  talkers = new Map();
  candidates = [];
  gaps = [];
  /** By colour: where, and in which turn, it was last worn. */
  #places = [];
  #turn = 0;
  #frameAtMs = 0;

  apply(message) {
    switch (message.type) {
      case "hello":
        return this.#greet(message);
      case "frame":
        return this.#addFrame(message);
      case "track_end":
        return this.#end(this.talkers.get(message.track.track_id));
      case "gap":
        return this.gaps.push(message);
      case "faults":
        return (this.hello.faults = message.faults);
      case "status":
        return (this.hello.status = message);
      case "tuning":
        return this.#tune(message);
      case "load":
        return (this.load = message);
    }
  }

  get live() {
    return [...this.talkers.values()].filter((talker) => talker.alive);
  }

  /** The fault of this channel, if it has one. */
  faultOf(channel) {
    return this.hello.faults.find((fault) => fault.channels.includes(channel));
  }

  get flowing() {
    return ["running", "silent"].includes(this.hello.status.state);
  }

  /** How far the audio has probably got past the last frame, so that motion is smooth. */
  get aheadS() {
    if (!this.frame || !this.flowing) return 0;
    const sinceS = (performance.now() - this.#frameAtMs) / 1000;
    return Math.min(sinceS, CLOCK_REACH_S) * this.hello.source.speed;
  }

  get timeS() {
    return (this.frame ?? this.hello.status).time_s + this.aheadS;
  }

  /** The place in a replayed recording. */
  get positionS() {
    const { status } = this.hello;
    const newest = this.frame?.time_s > status.time_s ? this.frame : status;
    return (newest.position_s ?? 0) + this.aheadS;
  }

  #greet(hello) {
    if (hello.run_id === this.hello?.run_id) {
      this.#tune(hello);
    } else {
      this.talkers.clear();
      this.candidates = [];
      this.gaps = [];
      this.#places = [];
      this.frame = this.load = null;
    }
    this.hello = hello;
    this.#follow(hello.tracks);
  }

  #tune({ sensitivity, rotate_deg, array }) {
    const turnDeg = rotate_deg - this.hello.rotate_deg;
    Object.assign(this.hello, { sensitivity, rotate_deg, array });
    const points = [...this.talkers.values()].flatMap((talker) => talker.points);
    for (const point of [...points, ...this.candidates, ...this.#places]) {
      if (point) point.azimuth_deg = wrap(point.azimuth_deg - turnDeg);
    }
  }

  #addFrame(frame) {
    this.frame = frame;
    this.#frameAtMs = performance.now();
    this.#follow(frame.tracks);
    const searchedS = this.candidates.at(-1)?.time_s ?? 0;
    this.candidates.push(...(frame.candidates ?? []).filter(({ time_s }) => time_s > searchedS));
    const oldestS = frame.time_s - HISTORY_S - 1;
    while (this.candidates[0]?.time_s < oldestS) this.candidates.shift();
    this.gaps = this.gaps.filter((gap) => gap.time_s + gap.duration_s > oldestS);
    for (const [id, { points }] of this.talkers) {
      while (points[0]?.time_s < oldestS) points.shift();
      if (!points.length) this.talkers.delete(id);
    }
  }

  #follow(tracks) {
    for (const talker of this.live) {
      if (!tracks.some((track) => track.track_id === talker.track.track_id)) this.#end(talker);
    }
    for (const track of tracks) {
      const talker = this.talkers.get(track.track_id) ?? this.#begin(track);
      Object.assign(talker, { track, alive: true });
      talker.points.push(track);
    }
  }

  /** A track ends at each silence, so a new one takes the colour last worn near its place. */
  #begin(track) {
    const worn = this.live.map((talker) => talker.colour);
    const all = [...Array(COLOURS).keys()];
    const free = worn.length < COLOURS ? all.filter((colour) => !worn.includes(colour)) : all;
    const place = (colour) => this.#places[colour] ?? { azimuth_deg: NaN, turn: 0 };
    const distance = (colour) => Math.abs(wrap(place(colour).azimuth_deg - track.azimuth_deg));
    const near = free.filter((colour) => distance(colour) < SAME_PLACE_DEG);
    const newestFirst = (a, b) => place(b).turn - place(a).turn;
    const colour = near.sort(newestFirst)[0] ?? free.sort((a, b) => newestFirst(b, a))[0];
    const talker = { colour, track, points: [], alive: true };
    this.talkers.set(track.track_id, talker);
    return talker;
  }

  #end(talker) {
    if (!talker?.alive) return;
    talker.alive = false;
    this.#places[talker.colour] = { azimuth_deg: talker.track.azimuth_deg, turn: ++this.#turn };
  }
}
