// Who spoke when, as the server has told it.

// As many as the server remembers, so that a reload changes nothing.
const MOST_TURNS = 25_000;

/** The speaker's id, and those that have passed to them. */
export const idsOf = (speaker) => [
  speaker.speaker_id,
  ...speaker.merged_ids,
  ...speaker.provisional_ids,
];

export class Minutes {
  speakers = [];
  /** By track and start. */
  #turns = new Map();
  #index = null;
  #talliedS = 0;

  /** Takes a hello, or a message of turns or of speakers. */
  note({ time_s, speakers, turns = [] }) {
    if (speakers) [this.speakers, this.#talliedS] = [speakers, time_s];
    for (const turn of turns) this.#turns.set(keyOf(turn), turn);
    if (turns.length) this.#index = null;
  }

  /** Undefined if nobody has spoken. */
  get firstStartS() {
    return this.#indexed.firstStartS;
  }

  /** Whether turns before the first have been forgotten. */
  get isCut() {
    return this.#turns.size >= MOST_TURNS;
  }

  /** Whoever has this id now. */
  find(speakerId) {
    return this.speakers.find((speaker) => idsOf(speaker).includes(speakerId));
  }

  nameOf(speakerId) {
    return this.find(speakerId)?.name ?? "";
  }

  /** Each speaker with their `ended` and `ongoing` turns by start, and talk time at `nowS`. */
  at(nowS) {
    return this.speakers.map((speaker) => {
      const { ended = [], ongoing = [] } = this.#indexed.bySpeaker.get(speaker.speaker_id) ?? {};
      const talk_s = speaker.talk_s + ongoing.length * Math.max(nowS - this.#talliedS, 0);
      return { ...speaker, talk_s, ended, ongoing };
    });
  }

  /** Made again only when a turn has changed, since a day has thousands. */
  get #indexed() {
    if (this.#index) return this.#index;
    const turns = [...this.#turns.values()].sort((a, b) => a.start_s - b.start_s);
    for (const turn of turns.splice(0, turns.length - MOST_TURNS)) this.#turns.delete(keyOf(turn));
    const bySpeaker = new Map();
    for (const turn of turns) {
      const own = bySpeaker.get(turn.speaker_id) ?? { ended: [], ongoing: [] };
      (turn.ongoing ? own.ongoing : own.ended).push(turn);
      bySpeaker.set(turn.speaker_id, own);
    }
    return (this.#index = { bySpeaker, firstStartS: turns[0]?.start_s });
  }
}

const keyOf = (turn) => `${turn.track_id} ${turn.start_s}`;
