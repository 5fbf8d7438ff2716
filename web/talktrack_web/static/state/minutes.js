// Who spoke when, as the server has told it.

// As many as the server remembers, so that a reload changes nothing.
const MOST_TURNS = 1000;

export class Minutes {
  speakers = [];
  /** By track and start. */
  #turns = new Map();
  #talliedS = 0;

  /** Takes a hello, or a message of turns or of speakers. */
  note({ time_s, speakers, turns = [] }) {
    if (speakers) [this.speakers, this.#talliedS] = [speakers, time_s];
    for (const turn of turns) this.#turns.set(`${turn.track_id} ${turn.start_s}`, turn);
    for (const [key, turn] of this.#turns) {
      if (this.#turns.size <= MOST_TURNS) break;
      if (!turn.ongoing) this.#turns.delete(key);
    }
  }

  get turns() {
    return [...this.#turns.values()];
  }

  nameOf(speakerId) {
    return this.speakers.find((speaker) => speaker.speaker_id === speakerId)?.name ?? "";
  }

  /** Each speaker with their turns, whether they are speaking, and their talk time at `nowS`. */
  at(nowS) {
    const all = this.turns;
    return this.speakers.map((speaker) => {
      const turns = all.filter((turn) => turn.speaker_id === speaker.speaker_id);
      const ongoing = turns.filter((turn) => turn.ongoing).length;
      const talk_s = speaker.talk_s + ongoing * Math.max(nowS - this.#talliedS, 0);
      return { ...speaker, talk_s, turns, speaking: ongoing > 0 };
    });
  }
}
