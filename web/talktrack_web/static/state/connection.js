// The websocket to the server that served this page. It reconnects by itself.

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 3000;
// The server speaks every second. A phone that has slept may never be told that the socket died.
const SILENCE_MS = 6000;
const CLOSE_STOPPING = 1012;

const token = new URLSearchParams(location.search).get("token");

/** Relative, so that a proxy may put the service under a path of its own. */
export function endpoint(name, query = {}) {
  const url = new URL(`v1/${name}`, location.href);
  url.search = new URLSearchParams(token ? { ...query, token } : query);
  return url;
}

export class Connection {
  /** While it is down: the `reason` or `refusal` that the server gave, and whether it `stopped`. */
  outage = null;
  #socket;
  #watchdog;
  #retryMs = FIRST_RETRY_MS;

  constructor(onMessage, onLost) {
    this.onMessage = onMessage;
    this.onLost = onLost;
    document.addEventListener("visibilitychange", () => this.#subscribe());
    this.#open();
  }

  send(request) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(request));
  }

  #open() {
    const url = endpoint("tracks", { turns_since_s: 0 });
    url.protocol = url.protocol.replace("http", "ws");
    this.#socket = new WebSocket(url);
    this.#socket.onopen = () => this.#subscribe();
    this.#socket.onclose = (event) => this.#retry(event);
    this.#socket.onmessage = (event) => {
      [this.outage, this.#retryMs] = [null, FIRST_RETRY_MS];
      this.#watch();
      this.onMessage(JSON.parse(event.data));
    };
    this.#watch();
  }

  /** The plots glide between frames. A hidden page needs only its chart's history. */
  #subscribe() {
    const shown = { rate_hz: 20, details: ["power_map", "candidates", "levels_dbfs"] };
    this.send({ type: "subscribe", ...(document.hidden ? { rate_hz: 10 } : shown) });
  }

  #watch() {
    clearTimeout(this.#watchdog);
    this.#watchdog = setTimeout(() => this.#retry({}), SILENCE_MS);
  }

  async #retry({ code, reason }) {
    clearTimeout(this.#watchdog);
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
    const stopped = code === CLOSE_STOPPING || this.outage?.stopped;
    this.outage = { ...this.outage, reason, stopped };
    this.onLost();
    if (!reason) this.outage.refusal = await refusal("state");
    setTimeout(() => this.#open(), this.#retryMs);
    this.#retryMs = Math.min(2 * this.#retryMs, LAST_RETRY_MS);
  }
}

/** A browser hides why a websocket or a sound was refused, but shows it for a plain request. */
export async function refusal(name) {
  try {
    const options = { headers: { range: "bytes=0-0" }, signal: AbortSignal.timeout(LAST_RETRY_MS) };
    const response = await fetch(endpoint(name), options);
    return [401, 403].includes(response.status) ? await response.text() : "";
  } catch {
    return "";
  }
}
