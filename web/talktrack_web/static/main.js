// Joins the connection, the scene, the plots and the controls.

import { element, showFaults, showOffline, showStatus, showTalkers } from "./panels/readouts.js";
import { Timeline } from "./panels/timeline.js";
import { SKIP_S, Transport } from "./panels/transport.js";
import { Tuning } from "./panels/tuning.js";
import { Chart } from "./plots/chart.js";
import { Meters } from "./plots/meters.js";
import { Polar } from "./plots/polar.js";
import { Connection } from "./state/connection.js";
import { Scene } from "./state/scene.js";
import { toggleTheme } from "./theme.js";

// Numbers that change faster than this cannot be read.
const WORDS_EVERY_MS = 100;
const COMPLAINT_MS = 6000;

let online = false;
let complaint = "";
let complaintTimer;

const scene = new Scene();
const connection = new Connection(receive, (reason) => {
  setOnline(false);
  showOffline(reason);
});
const send = (request) => connection.send(request);
const tuning = new Tuning(scene, send);
const transport = new Transport(scene, send, complain);
const timeline = new Timeline(scene, send);
const chart = new Chart(element("chart"));
const plots = [new Polar(element("polar")), chart, new Meters(element("meters"))];

function receive(message) {
  scene.apply(message);
  if (message.type === "hello") setOnline(true);
  if (message.type === "frame") tuning.hear(message);
  if (message.type === "error") complain(message.detail);
}

function setOnline(value) {
  online = value;
  document.body.classList.toggle("offline", !online);
  for (const id of ["transport", "tuning", "naming"]) element(id).disabled = !online;
}

function complain(text) {
  complaint = text;
  clearTimeout(complaintTimer);
  complaintTimer = setTimeout(() => (complaint = ""), COMPLAINT_MS);
}

function showWords() {
  if (!scene.hello) return;
  transport.show(online);
  if (!online) return;
  showStatus(scene, complaint);
  showFaults(scene.hello.faults);
  showTalkers(scene);
  timeline.show();
  tuning.show();
}

function animate(beforeMs) {
  requestAnimationFrame((nowMs) => {
    animate(nowMs);
    const stepS = Math.max(nowMs - beforeMs, 0) / 1000;
    if (scene.hello) for (const plot of plots) plot.draw(scene, stepS);
  });
}

const press = (id) => () => element(id).offsetParent && element(id).click();
const KEYS = {
  " ": press("play"),
  l: press("listen"),
  c: press("candidates"),
  n: press("rename"),
  t: toggleTheme,
  0: press("zero"),
  "+": () => tuning.nudge(1),
  "=": () => tuning.nudge(1),
  "-": () => tuning.nudge(-1),
  arrowleft: () => transport.skip(-SKIP_S),
  arrowright: () => transport.skip(SKIP_S),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const taken =
    event.target.matches("input[type=text]") ||
    (key === " " && event.target.matches("button")) ||
    (key.startsWith("arrow") && event.target === element("sensitivity"));
  if (taken || event.ctrlKey || event.metaKey || event.altKey || !KEYS[key]) return;
  event.preventDefault();
  KEYS[key]();
});

element("rename").onclick = () => timeline.focus();
element("theme").onclick = toggleTheme;
element("candidates").onclick = () => {
  chart.showCandidates = !chart.showCandidates;
  element("candidates").ariaPressed = String(chart.showCandidates);
  element("candidate-legend").hidden = !chart.showCandidates;
};

setOnline(false);
setInterval(showWords, WORDS_EVERY_MS);
animate(performance.now());
