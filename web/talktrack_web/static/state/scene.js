// What the server has said so far, in the form that the plots draw.

import { wrap } from "../angles.js";
import { PlaceColours, SpeakerColours } from "./colours.js";
import { Minutes } from "./minutes.js";

export const HISTORY_S = 20;
// Where frames stop coming, the clock runs on for only this long.
const CLOCK_REACH_S = 0.15;

export class Scene {
  online = false;
  hello = null;
  load = null;
  /** What is heard now. A pause keeps it, and audio that has stopped or jumped has none. */
  frame = null;
  /**
   * By track id: {track, points, alive, placeColour}. Ended ones stay while the chart shows them.
   * A point is the track at one frame, with the `colour` and the `label` that it is drawn with.
   */
  talkers = new Map();
  candidates = [];
  gaps = [];
  /** As the gaps: times for which this page has no frames, as it was not connected. */
  unwatched = [];
  /** The jumps of a replay that the chart shows. */
  splices = [];
  /** The newest time that the server has told of. */
  latestS = 0;
  minutes = new Minutes();
  #placeColours = new PlaceColours();
  #speakerColours = new SpeakerColours();
  #frameAtMs = 0;
  #positionS = 0;

  apply(message) {
    if (message.type !== "hello") this.latestS = Math.max(this.latestS, message.time_s ?? 0);
    switch (message.type) {
      case "hello":
        return this.#greet(message);
      case "frame":
      case "snapshot":
        return this.#addFrame(message);
      case "splice":
        return this.#splice(message);
      case "track_end":
        return this.#end(this.talkers.get(message.track.track_id));
      case "correction":
        return this.#correct(message);
      case "turns":
      case "speakers":
        return this.#note(message);
      case "gap":
        return this.gaps.push(message);
      case "faults":
        return (this.hello.faults = message.faults);
      case "status":
        return this.#changeStatus(message);
      case "tuning":
        return this.#tune(message);
      case "load":
        return (this.load = message);
    }
  }

  /** Nothing is known of the present any more. The past stays. */
  disconnect() {
    this.online = false;
    this.frame = this.load = null;
    for (const talker of this.live) this.#end(talker);
  }

  get live() {
    return [...this.talkers.values()].filter((talker) => talker.alive);
  }

  get hasSpeakers() {
    return Boolean(this.hello.speakers);
  }

  colourOf(speakerId) {
    return this.#speakerColours.of(speakerId);
  }

  /** The fault of this channel, if it has one. */
  faultOf(channel) {
    return this.hello.faults.find((fault) => fault.channels.includes(channel));
  }

  get flowing() {
    return this.online && ["running", "silent"].includes(this.hello.status.state);
  }

  /** How far the audio has probably got past the last frame, so that motion is smooth. */
  get aheadS() {
    if (!this.frame || !this.flowing) return 0;
    const sinceS = (performance.now() - this.#frameAtMs) / 1000;
    return Math.min(sinceS, CLOCK_REACH_S) * this.hello.source.speed;
  }

  get timeS() {
    return this.latestS + this.aheadS;
  }

  /** The place in a replayed recording. */
  get positionS() {
    return this.#positionS + this.aheadS;
  }

  #greet(hello) {
    if (hello.run_id === this.hello?.run_id) {
      this.#tune(hello);
    } else {
      this.#clearHistory();
      this.#placeColours = new PlaceColours();
      this.#speakerColours = new SpeakerColours();
      this.latestS = 0;
    }
    const duration_s = hello.time_s - this.latestS;
    if (duration_s > 0) this.unwatched.push({ time_s: this.latestS, duration_s });
    [this.online, this.hello, this.latestS] = [true, hello, hello.time_s];
    this.#changeStatus(hello.status);
    this.minutes = new Minutes();
    this.#note(hello);
    // The turns make up for any corrections that were missed while the connection was down.
    for (const { track_id, start_s, speaker_id } of hello.turns) {
      for (const point of this.talkers.get(track_id)?.points ?? []) {
        if (point.time_s >= start_s) this.#give(point, speaker_id);
      }
    }
    this.#follow(hello.tracks);
  }

  #clearHistory() {
    this.talkers.clear();
    [this.candidates, this.gaps, this.unwatched, this.splices] = [[], [], [], []];
  }

  #changeStatus(status) {
    this.hello.status = status;
    this.#positionS = status.position_s ?? 0;
    if (!this.flowing && status.state !== "paused") this.frame = null;
  }

  /** After a jump back, the chart would show what has yet to be played. */
  #splice(splice) {
    if (splice.position_s < this.#positionS) this.#clearHistory();
    this.splices = [...this.splices.filter(({ time_s }) => time_s < splice.time_s), splice];
    [this.frame, this.#positionS] = [null, splice.position_s];
  }

  #note(message) {
    this.minutes.note(message);
    if (message.speakers) this.#speakerColours.keep(message.speakers.map((s) => s.speaker_id));
  }

  #correct({ track_id, since_s, old_speaker_id, speaker_id }) {
    for (const point of this.#points) {
      const isOfTrack = track_id === null || point.track_id === track_id;
      if (isOfTrack && point.time_s >= since_s && point.speaker_id === old_speaker_id) {
        this.#give(point, speaker_id);
      }
    }
  }

  #give(point, speaker_id) {
    const [colour, label] = [this.colourOf(speaker_id), `${speaker_id ?? "?"}`];
    Object.assign(point, { speaker_id, colour, label });
  }

  get #points() {
    return [...this.talkers.values()].flatMap((talker) => talker.points);
  }

  #tune({ sensitivity, rotate_deg, array }) {
    const turnDeg = rotate_deg - this.hello.rotate_deg;
    Object.assign(this.hello, { sensitivity, rotate_deg, array });
    for (const point of [...this.#points, ...this.candidates, ...this.#placeColours.places]) {
      if (point) point.azimuth_deg = wrap(point.azimuth_deg - turnDeg);
    }
  }

  #addFrame(frame) {
    [this.frame, this.#positionS] = [frame, frame.position_s ?? 0];
    this.#frameAtMs = performance.now();
    this.#follow(frame.tracks);
    const searchedS = this.candidates.at(-1)?.time_s ?? 0;
    this.candidates.push(...(frame.candidates ?? []).filter(({ time_s }) => time_s > searchedS));
    const oldestS = frame.time_s - HISTORY_S - 1;
    while (this.candidates[0]?.time_s < oldestS) this.candidates.shift();
    const isShown = ({ time_s, duration_s = 0 }) => time_s + duration_s > oldestS;
    for (const key of ["gaps", "unwatched", "splices"]) this[key] = this[key].filter(isShown);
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
      if (this.hasSpeakers) this.#give(track, track.speaker_id);
      else Object.assign(track, { colour: talker.placeColour, label: `${track.track_id}` });
    }
  }

  #begin(track) {
    const worn = this.live.map((talker) => talker.placeColour);
    const placeColour = this.#placeColours.take(track.azimuth_deg, worn);
    const talker = { track, points: [], alive: true, placeColour };
    this.talkers.set(track.track_id, talker);
    return talker;
  }

  #end(talker) {
    if (!talker?.alive) return;
    talker.alive = false;
    this.#placeColours.leave(talker.placeColour, talker.track.azimuth_deg);
  }
}
