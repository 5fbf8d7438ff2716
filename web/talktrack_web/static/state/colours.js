// Which of the theme's colours a talker wears: by speaker, or by place where speakers are off.

import { wrap } from "../angles.js";

export const COLOURS = [0, 1, 2, 3, 4, 5];
export const NEUTRAL = "unknown";
const SAME_PLACE_DEG = 20;

export class SpeakerColours {
  #worn = new Map();

  /** By the id, so that all viewers agree, unless that colour is taken and another is not. */
  of(speakerId) {
    if (speakerId === null) return NEUTRAL;
    if (!this.#worn.has(speakerId)) {
      const wearers = (colour) => [...this.#worn.values()].filter((c) => c === colour).length;
      const choices = COLOURS.map((step) => (speakerId - 1 + step) % COLOURS.length);
      this.#worn.set(speakerId, choices.sort((a, b) => wearers(a) - wearers(b))[0]);
    }
    return this.#worn.get(speakerId);
  }

  /** Frees the colours of all others. */
  keep(speakerIds) {
    for (const id of this.#worn.keys()) if (!speakerIds.includes(id)) this.#worn.delete(id);
    for (const id of speakerIds) this.of(id);
  }
}

export class PlaceColours {
  /** By colour: where, and in which turn, it was last worn. */
  places = [];
  #turn = 0;

  /** A track ends at each silence, so a new one takes the colour last worn near its place. */
  take(azimuthDeg, worn) {
    const free = COLOURS.filter((c) => worn.length >= COLOURS.length || !worn.includes(c));
    const place = (colour) => this.places[colour] ?? { azimuth_deg: NaN, turn: 0 };
    const distance = (colour) => Math.abs(wrap(place(colour).azimuth_deg - azimuthDeg));
    const near = free.filter((colour) => distance(colour) < SAME_PLACE_DEG);
    const newestFirst = (a, b) => place(b).turn - place(a).turn;
    return near.sort(newestFirst)[0] ?? free.sort((a, b) => newestFirst(b, a))[0];
  }

  leave(colour, azimuthDeg) {
    this.places[colour] = { azimuth_deg: azimuthDeg, turn: ++this.#turn };
  }
}
