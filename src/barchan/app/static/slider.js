// A slider with a box for an exact value, a play button, and marks at the training runs.

import { byId, mark, notify } from "./elements.js";
import { clamp, exact, format, meanings, round, roundStep } from "./numbers.js";

const SWEEP_MILLISECONDS = 4000;
const MOST_MARKS = 200;
const KEY_STEPS = { ArrowUp: 1, ArrowDown: -1, PageUp: 10, PageDown: -10 };

export class Slider {
  #marks;
  #nearest = Object.assign(mark(0), { className: "nearest" });
  #animation = 0;

  constructor({ name, low, high, logarithmic = false, note = "" }, value, onChange) {
    Object.assign(this, { name, low, high, logarithmic, onChange });
    this.element = byId("slider").content.firstElementChild.cloneNode(true);
    const [label, box, play, range, marks, ends] = this.element.children;
    Object.assign(this, { box, play, range });
    this.#marks = marks;

    label.textContent = range.ariaLabel = name;
    box.ariaLabel = `${name}, exact value`;
    play.ariaLabel = play.title = `Play along ${name}`;
    range.disabled = box.disabled = play.disabled = low === high;
    box.inputMode = low < 0 ? "text" : "decimal"; // A phone's decimal keypad has no minus.
    ends.firstChild.textContent = format(low, this.#span(low));
    ends.children[1].textContent = note;
    ends.lastChild.textContent = format(high, this.#span(high));

    range.oninput = () => this.#take(this.valueAt(range.valueAsNumber / 100));
    box.onfocus = () => this.stop();
    box.onchange = () => this.#takeTyped();
    box.onblur = () => this.show(this.value);
    box.onkeydown = (event) => this.#press(event);
    play.onclick = () => (this.#animation ? this.stop() : this.#sweep());
    range.onkeydown = (event) => {
      if (event.key !== " ") return;
      event.preventDefault();
      play.click();
    };
    this.show(value);
  }

  /** The value at this fraction of the track, with no more digits than the box shows. */
  valueAt(fraction) {
    const { low, high } = this;
    if (fraction <= 0 || fraction >= 1) return fraction <= 0 ? low : high;
    const value = this.logarithmic ? low * (high / low) ** fraction : low + (high - low) * fraction;
    const noise = !this.logarithmic && Math.abs(value) < 1e-9 * (high - low);
    return clamp(noise ? 0 : round(value, this.#span(value)), low, high);
  }

  fractionOf(value) {
    const { low, high } = this;
    return (this.logarithmic ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low)) || 0;
  }

  show(value) {
    const fraction = clamp(this.fractionOf(value), 0, 1);
    this.value = value;
    this.box.value = this.range.ariaValueText = exact(value);
    this.box.style.setProperty("--digits", this.box.value.length);
    this.#complain("");
    this.range.value = 100 * fraction;
    this.range.style.setProperty("--at", fraction);
  }

  markRuns(values) {
    const places = new Set(values.map((value) => this.#markPlace(value)));
    this.#marks.replaceChildren(...[...places].map((place) => mark(place)), this.#nearest);
  }

  markNearest(value) {
    this.#nearest.style.setProperty("--at", `${100 * this.#markPlace(value)}%`);
  }

  stop() {
    cancelAnimationFrame(this.#animation);
    this.#animation = 0;
    this.play.ariaPressed = "false";
  }

  #span(value) {
    return this.logarithmic ? value : this.high - this.low;
  }

  #complain(message) {
    if (!message && this.box.ariaInvalid !== "true") return;
    this.box.ariaInvalid = String(Boolean(message));
    notify("box", message);
  }

  /** Take the typed number. Of two meanings, it is the one within the range. */
  #takeTyped() {
    const { name, low, high, box } = this;
    if (box.value === exact(this.value)) return this.#take(this.value);
    const meant = meanings(box.value);
    const likely = meant.length > 1 ? meant.filter((value) => low <= value && value <= high) : meant;
    if (likely.length !== 1) {
      const fault = meant.length ? `may mean ${meant.map(exact).join(" or ")}` : "is not a number";
      return this.#complain(`“${box.value}” ${fault}, so ${name} is still ${exact(this.value)}.`);
    }
    // The ends are printed rounded, which may put them just outside the range.
    const end = clamp(likely[0], low, high);
    this.#take(round(end, this.#span(end)) === likely[0] || exact(end) === box.value ? end : likely[0]);
  }

  #press(event) {
    if (event.key === "Escape") this.show(this.value);
    if (event.key === "Enter") this.#takeTyped();
    const steps = KEY_STEPS[event.key];
    if (!steps) return;
    event.preventDefault();
    this.#takeTyped();
    const { low, high, value } = this;
    const step = roundStep((this.logarithmic ? Math.abs(value) * Math.log(high / low) : high - low) / 100);
    const stepped = Number((step * (Math.round(value / step) + steps)).toPrecision(15));
    this.#take(clamp(stepped, Math.min(low, value), Math.max(high, value)));
  }

  #markPlace(value) {
    return Math.round(MOST_MARKS * clamp(this.fractionOf(value), 0, 1)) / MOST_MARKS;
  }

  #take(value) {
    this.stop();
    this.show(value);
    this.onChange(value);
  }

  /** Go to the end and back, again and again, at a speed that does not depend on the model's. */
  #sweep() {
    const began = performance.now() - SWEEP_MILLISECONDS * clamp(this.fractionOf(this.value), 0, 1);
    const step = () => {
      const phase = ((performance.now() - began) / SWEEP_MILLISECONDS) % 2;
      this.#animation = requestAnimationFrame(step);
      this.show(this.valueAt(1 - Math.abs(1 - phase)));
      this.onChange(this.value);
    };
    this.play.ariaPressed = "true";
    step();
  }
}
