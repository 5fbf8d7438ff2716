// Times, and users' names, among the page's own words.

/** As 1:05, or from an hour on as 1:01:05. */
export function clock(seconds) {
  const [h, m, s] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const padded = (value) => String(value).padStart(2, "0");
  return `${h ? `${h}:${padded(m)}` : m}:${padded(s)}`;
}

/** The marks keep the name's direction apart from that of the words around it. */
export const quoted = (name) => `“\u2068${name}\u2069”`;

/** For a canvas, which cannot find it out itself. */
export function directionOf(textContent) {
  const probe = Object.assign(document.createElement("bdi"), { textContent });
  return probe.matches(":dir(rtl)") ? "rtl" : "ltr";
}
