// Small pieces of the page. Names come from users' files, so they only ever enter it as text.

export const byId = (id) => document.getElementById(id);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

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

/** A number with the digits that tell apart values about `span / 1000` from each other. */
export function format(value, span = value) {
  const extra = Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(Math.abs(span)));
  const rounded = Number(value.toPrecision(clamp(4 + (extra || 0), 3, 9)));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e7);
  return plain ? String(rounded) : rounded.toExponential();
}

/** Label an axis that runs from `start` to `end`, with about one round number every `spacing` pixels. */
export function drawAxis(axis, start, end, spacing, label = "") {
  const length = Math.max(axis.clientWidth, axis.clientHeight);
  const rough = Math.abs(end - start) / Math.max(length / spacing, 2);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => 1.4 * factor * power >= rough);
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
