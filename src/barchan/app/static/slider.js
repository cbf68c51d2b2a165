// A slider with a box for an exact value, a play button, and marks at the training runs.

import { byId, clamp, format, mark } from "./elements.js";

const SWEEP_MILLISECONDS = 4000;
const MOST_MARKS = 200;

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
    ends.firstChild.textContent = format(low, high - low);
    ends.children[1].textContent = note;
    ends.lastChild.textContent = format(high, high - low);

    range.oninput = () => this.#take(this.valueAt(range.valueAsNumber / 100));
    box.onchange = () => this.#take(Number.isFinite(box.valueAsNumber) ? box.valueAsNumber : this.value);
    play.onclick = () => (this.#animation ? this.stop() : this.#sweep());
    range.onkeydown = (event) => {
      if (event.key !== " ") return;
      event.preventDefault();
      play.click();
    };
    this.show(value);
  }

  valueAt(fraction) {
    const { low, high } = this;
    return this.logarithmic ? low * (high / low) ** fraction : low + (high - low) * fraction;
  }

  fractionOf(value) {
    const { low, high } = this;
    return (this.logarithmic ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low)) || 0;
  }

  show(value) {
    const fraction = clamp(this.fractionOf(value), 0, 1);
    this.value = value;
    this.box.value = this.range.ariaValueText = format(value, this.high - this.low);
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
