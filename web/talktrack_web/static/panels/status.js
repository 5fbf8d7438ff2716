// The header: the source, the load, and the state of the audio and the connection.

import { element, write } from "./readouts.js";

const STATES = {
  starting: ["Starting", "warning"],
  silent: ["No signal", "warning"],
  disconnected: ["Unplugged", "bad"],
  paused: ["Paused", "calm"],
  ended: ["Ended", "calm"],
  failed: ["Failed", "bad"],
  idle: ["No source", "calm"],
};
const WAITING = "This page goes on when it is started again";

/** Returns what there is to explain. `outage` is the connection's, or null. */
export function showStatus({ hello, load }, outage) {
  const [label, tone, ...explanations] = outage ? describeOutage(outage, hello) : describe(hello);
  write(element("state"), label);
  element("state").dataset.tone = tone;
  element("recording").hidden = Boolean(outage) || !hello?.status.recording;
  element("listeners").hidden = !load?.listeners;
  write(element("listeners"), `${load?.listeners} listening`);
  write(element("cpu"), load ? `${(100 * load.cpu_share).toFixed(1)}%` : "–");
  write(element("delay"), load?.delay_ms == null ? "–" : `${load.delay_ms.toFixed(1)} ms`);
  write(element("lost"), load ? `${Number(load.lost_s.toFixed(2))} s` : "–");
  write(element("clients"), load ? String(load.clients + load.push_clients) : "–");
  if (hello) showSource(hello);
  return explanations;
}

function describe(hello) {
  if (!hello) return ["Connecting", "warning"];
  const { source, status, faults } = hello;
  const kind = source.kind === "replay" ? "Replay" : "Live";
  const state = STATES[status.state] ?? [kind, faults.length ? "warning" : "good"];
  return [...state, status.state !== "ended" && status.detail, status.warning];
}

function describeOutage({ refusal, reason, stopped }, hello) {
  const { state, detail } = hello?.status ?? {};
  if (refusal) return ["Refused", "bad", refusal];
  if (state === "failed") return ["Failed", "bad", detail, "The server has stopped", WAITING];
  if (state === "ended" && hello.source.kind === "stdin") {
    return ["Ended", "calm", "The audio on stdin has ended, so the server has stopped", WAITING];
  }
  if (stopped) return ["Stopped", "calm", "The server was stopped", WAITING];
  return ["Reconnecting", "bad", reason || "The server does not answer: it or the network is down"];
}

function showSource({ source, array }) {
  const facts = [
    source.name,
    `${array.channels.length} microphones`,
    source.sample_rate_hz && `${source.sample_rate_hz / 1000} kHz`,
    source.speed !== 1 && `${source.speed}× speed`,
  ];
  write(element("source"), facts.filter(Boolean).join(" · "));
}
