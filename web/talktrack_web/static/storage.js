// What outlasts a reload. A browser that blocks cookies refuses storage, and the page goes on.

/** `area` is "localStorage", or "sessionStorage" for this tab alone. */
export function recall(area, key) {
  try {
    return JSON.parse(window[area].getItem(`talktrack-${key}`));
  } catch {
    return null;
  }
}

export function remember(area, key, value) {
  try {
    window[area].setItem(`talktrack-${key}`, JSON.stringify(value));
  } catch {}
}
