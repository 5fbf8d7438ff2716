// A canvas that stays sharp at any size, and the few shapes that every plot draws.

import { theme } from "../theme.js";

const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

/** The share of the way to its target that a smoothed value goes in `stepS`. */
export function easing(stepS, timeConstantS) {
  return reducedMotion.matches ? 1 : 1 - Math.exp(-stepS / timeConstantS);
}

const font = ({ size, bold }) => `${bold ? 700 : 400} ${size}px ${theme.font}`;

export class Plot {
  width = 0;
  height = 0;

  constructor(canvas) {
    this.pen = canvas.getContext("2d");
    new ResizeObserver(([{ contentRect }]) => {
      this.width = contentRect.width;
      this.height = contentRect.height;
    }).observe(canvas);
  }

  /** Clears the canvas. Returns false while it is too small to draw on. */
  begin() {
    const { pen } = this;
    const width = Math.round(this.width * devicePixelRatio);
    const height = Math.round(this.height * devicePixelRatio);
    if (pen.canvas.width !== width || pen.canvas.height !== height) {
      Object.assign(pen.canvas, { width, height });
    }
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, this.width + 1, this.height + 1);
    pen.lineCap = pen.lineJoin = "round";
    return Math.min(this.width, this.height) > 3 * theme.rem;
  }

  /** Begins a path through points, each [x, y]. */
  path(points) {
    this.pen.beginPath();
    for (const [x, y] of points) this.pen.lineTo(x, y);
    return this;
  }

  circle([x, y], radius) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius, 0, 2 * Math.PI);
    return this;
  }

  fill(style) {
    this.pen.fillStyle = style;
    this.pen.fill();
    return this;
  }

  stroke(style, width = 1, dash = []) {
    Object.assign(this.pen, { strokeStyle: style, lineWidth: width });
    this.pen.setLineDash(dash);
    this.pen.stroke();
    return this;
  }

  text(text, [x, y], style = {}) {
    const { colour = theme.muted, size = 0.78 * theme.rem, align, bold, direction } = style;
    const { pen } = this;
    Object.assign(pen, { font: font({ size, bold }), direction: direction ?? "ltr" });
    Object.assign(pen, { fillStyle: colour, textAlign: align ?? "center" });
    pen.fillText(text, x, y + 0.35 * size);
  }

  /** As much of the text as fits, and the width of that. */
  shorten(text, mostWidth, style) {
    this.pen.font = font(style);
    const letters = [...text];
    const width = () => this.pen.measureText(text).width;
    while (width() > mostWidth && letters.pop()) text = `${letters.join("")}…`;
    return { text, width: width() };
  }

  /** A talker's number in a disc: filled while speaking, and hollow while silent. */
  badge({ track }, point, radius, filled) {
    const [colour, label] = [theme.talkers[track.colour], track.label];
    this.circle(point, radius).fill(filled ? colour : theme.card);
    this.stroke(colour, Math.max(1.5, radius / 8));
    const size = radius * Math.min(1.15, 2.7 / label.length);
    this.text(label, point, { colour: filled ? theme.onTalker : colour, size, bold: true });
  }
}
