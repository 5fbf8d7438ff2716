// Names on their way to the server. Each is kept, and sent again, until the server has answered.

import { recall, remember } from "../storage.js";

// An answer normally takes a few milliseconds.
const OVERDUE_MS = 1000;

export class UnsentNames {
  /** Oldest first, each {run_id, speaker_id, name, request_id, typedMs}. */
  #waiting = recall("sessionStorage", "unsent-names") ?? [];
  #lastRequestId = this.#waiting.at(-1)?.request_id ?? 0;
  #runId = null;

  /** `onLost` gets a name that cannot be given, and the reason. */
  constructor(send, onLost) {
    this.send = send;
    this.onLost = onLost;
  }

  add(run_id, speaker_id, name) {
    const request_id = ++this.#lastRequestId;
    const entry = { run_id, speaker_id, name, request_id, typedMs: Date.now() };
    this.#keep([...this.#waiting, entry]);
    this.#deliver(entry);
  }

  /** The newest for any of these speakers, or undefined. */
  of(speakerIds) {
    return this.#waiting.findLast((entry) => speakerIds.includes(entry.speaker_id))?.name;
  }

  get overdue() {
    return this.#waiting.filter((entry) => Date.now() > entry.typedMs + OVERDUE_MS);
  }

  /** Takes every message from the server. */
  apply({ type, run_id, request_id, detail }) {
    if (type === "hello") {
      this.#runId = run_id;
      for (const entry of this.#waiting) this.#deliver(entry);
    }
    const entry = this.#waiting.find((entry) => entry.request_id === request_id);
    if (entry) this.#settle(entry, detail);
  }

  #deliver(entry) {
    const { run_id, speaker_id, name, request_id } = entry;
    if (run_id === this.#runId) this.send({ type: "name", speaker_id, name, request_id });
    else this.#settle(entry, `speaker ${speaker_id} may be someone else since the restart`);
  }

  #settle(entry, refusal) {
    this.#keep(this.#waiting.filter((other) => other !== entry));
    if (refusal && entry.name) this.onLost(entry.name, refusal);
  }

  #keep(entries) {
    this.#waiting = entries;
    remember("sessionStorage", "unsent-names", entries);
  }
}
