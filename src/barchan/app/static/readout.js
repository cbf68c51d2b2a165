// The probe that a mouse, a finger or the keyboard places, and the model's value there.

import { byId, element } from "./elements.js";
import { clamp, errorBar, format } from "./numbers.js";
import { latestOnly, postForJson } from "./server.js";

const KEY_STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CENTRE = { across: 0.5, down: 0.5 };

export class Readout {
  #pointer = null;
  #shown = null;
  #ask = latestOnly(() => this.#fetchReading());

  constructor() {
    const canvas = byId("picture");
    let touched = false;
    canvas.onpointerdown = canvas.onpointermove = ({ offsetX, offsetY, pointerType }) => {
      touched = pointerType !== "mouse";
      this.#point({ across: offsetX / canvas.clientWidth, down: offsetY / canvas.clientHeight });
    };
    canvas.onkeydown = (event) => this.#nudge(event);
    canvas.onfocus = () => this.#point(this.#pointer ?? CENTRE);
    // A finger leaves as soon as it has tapped, and its probe stays while it moves the sliders.
    canvas.onpointerleave = canvas.onblur = () => touched || this.#point(null);
  }

  show(shown) {
    this.#shown = shown;
    this.#update();
  }

  #nudge(event) {
    if (event.key === "Escape") this.#point(null);
    if (!KEY_STEPS[event.key]) return;
    event.preventDefault();
    const step = event.shiftKey ? 0.1 : 0.01;
    const { across, down } = this.#pointer ?? CENTRE;
    const [right, lower] = KEY_STEPS[event.key];
    this.#point({ across: across + step * right, down: down + step * lower }, "polite");
  }

  /** Screen readers hear the readout only when the keyboard moves the probe. */
  #point(pointer, announce = "off") {
    this.#pointer = pointer && { across: clamp(pointer.across, 0, 1), down: clamp(pointer.down, 0, 1) };
    byId("readout").ariaLive = announce;
    this.#update();
  }

  #update() {
    if (!this.#shown) return;
    const { picture, frame } = this.#shown;
    if (!this.#pointer) {
      byId("probe").hidden = true;
      this.#write(["min ", this.#bold(frame.range[0])], ["max ", this.#bold(frame.range[1])]);
    } else if (picture.read) {
      this.#report(this.#shown, picture.read(this.#pointer));
    } else {
      this.#ask();
    }
  }

  async #fetchReading() {
    const [shown, pointer] = [this.#shown, this.#pointer];
    if (!pointer) return;
    const reading = await postForJson("page/reading", { ...shown.query, ...pointer }).catch(() => null);
    if (!this.#pointer) return;
    if (!reading) return this.#write(["no reading"]);
    const onCurve = shown.picture.downOf && reading.value !== null;
    const down = onCurve ? clamp(shown.picture.downOf(reading.value), 0, 1) : pointer.down;
    this.#report(shown, { ...reading, across: pointer.across, down });
  }

  #report({ name }, { place, value, std, across, down }) {
    const coordinates = place.map(([label, at, span]) => [`${label} ${format(at, span)}`]);
    this.#write(...coordinates, value === null ? ["outside"] : [`${name} `, this.#bold(value), errorBar(std)]);
    Object.assign(byId("probe").style, { left: `${100 * across}%`, top: `${100 * down}%` });
    byId("probe").hidden = false;
  }

  #bold(value) {
    const { frame, query } = this.#shown;
    const [low, high] = this.#pointer && query.showing === "uncertainty" ? frame.usual : frame.range;
    const uniform = high - low <= 1e-6 * Math.abs(high); // Its later digits are rounding noise.
    return element("b", {}, format(value, uniform ? value : high - low));
  }

  /** Write groups of words, between which the line may break. */
  #write(...groups) {
    byId("readout").replaceChildren(...groups.flatMap((words) => [element("span", {}, ...words), " "]));
  }
}
