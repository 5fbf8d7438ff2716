// Joins the connection, the scene, the plots and the controls.

import { Notice } from "./panels/notice.js";
import { element, showFaults, showTalkers } from "./panels/readouts.js";
import { Sensitivity } from "./panels/sensitivity.js";
import { showStatus } from "./panels/status.js";
import { Timeline } from "./panels/timeline.js";
import { SKIP_S, Transport } from "./panels/transport.js";
import { Zero } from "./panels/zero.js";
import { Chart } from "./plots/chart.js";
import { Meters } from "./plots/meters.js";
import { Polar } from "./plots/polar.js";
import { Connection } from "./state/connection.js";
import { UnsentNames } from "./state/names.js";
import { Scene } from "./state/scene.js";
import { quoted } from "./text.js";
import { toggleTheme } from "./theme.js";

// Numbers that change faster than this cannot be read.
const WORDS_EVERY_MS = 100;

const scene = new Scene();
const notice = new Notice();
const connection = new Connection(receive, () => scene.disconnect());
const send = (request) => connection.send(request);
const unsentNames = new UnsentNames(send, (name, reason) => {
  notice.pin(`The name ${quoted(name)} was not given: ${reason}`);
});
const sensitivity = new Sensitivity(scene, send);
const zero = new Zero(scene, send);
const transport = new Transport(scene, send, notice);
const timeline = new Timeline(scene, unsentNames);
const chart = new Chart(element("chart"));
const plots = [new Polar(element("polar")), chart, new Meters(element("meters"))];

function receive(message) {
  if (message.type === "hello" && scene.hello && message.run_id !== scene.hello.run_id) {
    tellOfRestart(scene.minutes.speakers);
  }
  scene.apply(message);
  unsentNames.apply(message);
  if (message.type === "frame") zero.hear(message);
  if (message.type === "status") transport.hear(message);
  if (message.type === "error" && message.request_id === null) notice.flash(message.detail);
}

function tellOfRestart(oldSpeakers) {
  const names = oldSpeakers.flatMap(({ name, other_names }) => [name, ...other_names]);
  const listed = names.filter(Boolean).map(quoted).join(", ");
  const text = "The server has restarted, so everything begins anew";
  if (listed) notice.pin(`${text}. Give the names again: ${listed}`);
  else notice.flash(text);
}

function showWords() {
  document.body.classList.toggle("offline", !scene.online);
  for (const id of ["transport", "tuning"]) element(id).disabled = !scene.online;
  if (scene.hello) {
    showFaults(scene.hello.faults);
    showTalkers(scene);
    for (const panel of [transport, timeline, sensitivity, zero]) panel.show();
  }
  const unsent = unsentNames.overdue.map(({ name }) => quoted(name)).join(", ");
  notice.show(
    ...showStatus(scene, connection.outage),
    unsent && `Names that will be sent when the server answers: ${unsent}`,
    zero.hint,
  );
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
  n: () => timeline.focus(),
  t: toggleTheme,
  0: press("zero"),
  escape: () => zero.cancel(),
  "+": () => sensitivity.nudge(1),
  "=": () => sensitivity.nudge(1),
  "-": () => sensitivity.nudge(-1),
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

// Space works a button that has the focus, so only a button that Tab has reached keeps it.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());

element("rename").onclick = () => timeline.focus();
element("theme").onclick = toggleTheme;
element("candidates").onclick = () => {
  chart.showCandidates = !chart.showCandidates;
  element("candidates").ariaPressed = String(chart.showCandidates);
  element("candidate-legend").hidden = !chart.showCandidates;
};

showWords();
setInterval(showWords, WORDS_EVERY_MS);
animate(performance.now());
