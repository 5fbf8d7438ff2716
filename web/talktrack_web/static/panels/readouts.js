// The lists of faults and of talkers. The server's text only ever goes into textContent.

import { formatDegrees } from "../angles.js";

// Beyond the first count the rows of talkers are lower, and beyond the second the list scrolls.
const ROOMY_ROWS = 3;
const MOST_ROWS = 6;

export const element = (id) => document.getElementById(id);

/** Only when it differs, since a screen reader announces every change to the state. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

export function fromTemplate(id) {
  return document.importNode(element(id).content.firstElementChild, true);
}

/** Gives a list one row per item. */
function fill(list, templateId, items, show) {
  while (list.children.length > items.length) list.lastChild.remove();
  while (list.children.length < items.length) list.append(fromTemplate(templateId));
  items.forEach((item, i) => show(list.children[i], item));
}

export function showFaults(faults) {
  fill(element("faults"), "fault", faults, (row, { message, command }) => {
    write(row.querySelector("span"), `${message}.${command && " Stop the server, and run:"}`);
    write(row.querySelector("code"), command);
  });
}

export function showTalkers({ live, minutes }) {
  const tracks = live.map((talker) => talker.track);
  const speaking = tracks.filter((track) => track.active).length;
  if (tracks.length > MOST_ROWS) tracks.sort((a, b) => b.active - a.active);
  write(element("speaking-count"), speaking > 1 ? `${speaking} speaking` : "");
  const isCrowded = element("talkers").classList.toggle("crowded", tracks.length > ROOMY_ROWS);
  fill(element("talkers"), "talker", tracks, (row, track) => {
    row.classList.toggle("active", track.active);
    row.style.setProperty("--colour", `var(--talker-${track.colour})`);
    row.style.setProperty("--confidence", `${100 * track.confidence}%`);
    const up = track.elevation_deg === null ? "" : ` ↑${formatDegrees(track.elevation_deg)}`;
    write(row.querySelector(".badge"), track.label);
    write(row.querySelector(".azimuth"), formatDegrees(track.azimuth_deg));
    write(row.querySelector(".spread"), `±${(2 * track.azimuth_std_deg).toFixed(1)}°`);
    const name = minutes.nameOf(track.speaker_id);
    const word = isCrowded && name ? "" : "speaking"; // the filled disc says it too
    write(row.querySelector(".doing"), track.active ? word + up : "silent");
    write(row.querySelector("bdi"), name);
    write(row.querySelector(".level"), `${Math.round(track.level_db)} dB`);
  });
}
