// Small pieces of the page. Names come from users' files, so they only ever enter it as text.

import { format, roundStep } from "./numbers.js";

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A span that the style sheet places at this fraction of its parent. */
export function mark(fraction, text = "") {
  const made = element("span", {}, text);
  made.style.setProperty("--at", `${100 * fraction}%`);
  return made;
}

const notices = new Map();

/** Show a message until the same `source` gives another, or none. */
export function notify(source, message) {
  if ((notices.get(source) ?? "") === (message ?? "")) return;
  notices.set(source, message ?? "");
  byId("notice").textContent = [...notices.values()].filter(Boolean).join(" ");
}

/** The index below `count` with the least `distance`. */
export function nearest(count, distance) {
  let best = 0;
  for (let index = 1; index < count; index++) if (distance(index) < distance(best)) best = index;
  return best;
}

/** Label an axis that runs from `start` to `end`, with about one round number every `spacing` pixels. */
export function drawAxis(axis, start, end, spacing, label = "") {
  const length = Math.max(axis.clientWidth, axis.clientHeight);
  const step = roundStep(Math.abs(end - start) / Math.max(length / spacing, 2));
  const first = Math.ceil(Math.min(start, end) / step - 1e-9);
  const count = Math.floor(Math.max(start, end) / step + 1e-9) - first + 1;
  const values = Array.from({ length: count || 0 }, (_, index) => (first + index) * step);
  const ticks = values.map((value) => mark((value - start) / (end - start), format(value, end - start)));
  axis.replaceChildren(...ticks, element("i", {}, label));
}

/** Fill `holder` with one of several `labels` to pick, or with nothing if there is no choice to make. */
export function offerChoice(holder, title, labels, picked, onPick) {
  holder.replaceChildren();
  if (labels.length < 2) return;
  const options = labels.map((label, index) => {
    const radio = element("input", { type: "radio", name: holder.id, checked: index === picked });
    radio.onchange = () => onPick(index);
    return element("label", {}, radio, label);
  });
  holder.append(element("div", { className: "choice", role: "radiogroup", ariaLabel: title }, ...options));
}
