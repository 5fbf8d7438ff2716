// All that the page says in words. The server's text only ever goes into textContent.

import { formatDegrees } from "../angles.js";

export const element = (id) => document.getElementById(id);

export const clock = (s) => `${Math.floor(s / 60)}:${String(Math.floor(s % 60)).padStart(2, "0")}`;

const STATES = {
  starting: ["Starting", "warning"],
  silent: ["No signal", "warning"],
  disconnected: ["Unplugged", "bad"],
  paused: ["Paused", "calm"],
  ended: ["Ended", "calm"],
  failed: ["Failed", "bad"],
  idle: ["No source", "calm"],
};

/** Only when it differs, since a screen reader announces every change to the state. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

function showState(label, tone, notice) {
  write(element("state"), label);
  element("state").dataset.tone = tone;
  write(element("notice"), notice);
  element("notice").hidden = !notice;
}

export function showOffline(reason) {
  showState("Reconnecting", "bad", reason || "");
}

export function showStatus({ hello, load }, complaint) {
  const { source, status, array } = hello;
  const kind = source.kind === "replay" ? "Replay" : "Live";
  const [label, tone] = STATES[status.state] ?? [kind, hello.faults.length ? "warning" : "good"];
  const detail = status.state === "ended" ? "" : status.detail;
  showState(label, tone, [complaint, detail, status.warning].filter(Boolean).join(" · "));
  element("recording").hidden = !status.recording;
  element("listeners").hidden = !load?.listeners;
  write(element("listeners"), `${load?.listeners} listening`);
  const facts = [
    source.name,
    `${array.channels.length} microphones`,
    source.sample_rate_hz && `${source.sample_rate_hz / 1000} kHz`,
    source.speed !== 1 && `${source.speed}× speed`,
  ];
  write(element("source"), facts.filter(Boolean).join(" · "));
  write(element("cpu"), load ? `${(100 * load.cpu_share).toFixed(1)}%` : "–");
  write(element("delay"), load?.delay_ms == null ? "–" : `${load.delay_ms.toFixed(1)} ms`);
  write(element("lost"), load ? `${Number(load.lost_s.toFixed(2))} s` : "–");
  write(element("clients"), load ? String(load.clients + load.push_clients) : "–");
}

export function showFaults(faults) {
  const list = element("faults");
  while (list.children.length > faults.length) list.lastChild.remove();
  faults.forEach(({ message }, i) => {
    write(list.children[i] ?? list.appendChild(document.createElement("li")), `${message}.`);
  });
}

export function showTalkers({ live: talkers, minutes }) {
  const list = element("talkers");
  while (list.children.length > talkers.length) list.lastChild.remove();
  talkers.forEach(({ track }, i) => {
    const template = element("talker").content.firstElementChild;
    const row = list.children[i] ?? list.appendChild(template.cloneNode(true));
    row.classList.toggle("active", track.active);
    row.style.setProperty("--colour", `var(--talker-${track.colour})`);
    row.style.setProperty("--confidence", `${100 * track.confidence}%`);
    const up = track.elevation_deg === null ? "" : ` ↑${formatDegrees(track.elevation_deg)}`;
    write(row.querySelector(".badge"), track.label);
    write(row.querySelector(".azimuth"), formatDegrees(track.azimuth_deg));
    write(row.querySelector(".spread"), `±${(2 * track.azimuth_std_deg).toFixed(1)}°`);
    const words = [track.active ? `speaking${up}` : "silent", minutes.nameOf(track.speaker_id)];
    write(row.querySelector(".activity"), words.filter(Boolean).join(" · "));
    write(row.querySelector(".level"), `${Math.round(track.level_db)} dB`);
  });
}
