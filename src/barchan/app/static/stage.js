// The picture with its axes, its colour bar and the value under the pointer.

import { byId, clamp, drawAxis, element, format } from "./elements.js";

const PROBE_STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Stage {
  #canvas = byId("picture");
  #pointer = null;
  #shown = null;
  #axes = "";
  #scaleChosen = false;

  constructor(palettes) {
    this.palettes = palettes;
    const canvas = this.#canvas;
    canvas.onpointermove = ({ offsetX, offsetY }) =>
      this.#point(offsetX / canvas.clientWidth, offsetY / canvas.clientHeight);
    canvas.onkeydown = (event) => this.#nudge(event);
    canvas.onfocus = () => this.#point(...(this.#pointer ?? [0.5, 0.5]));
    canvas.onpointerleave = canvas.onblur = () => {
      this.#pointer = null;
      this.#read();
    };
    byId("stretch").onchange = () => {
      this.#scaleChosen = true;
      this.#draw();
    };
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  /** Draw a frame of the quantity called `name`. */
  show(picture, frame, name) {
    const main = document.querySelector("main");
    if (!this.#shown) main.classList.toggle("wide", picture.aspect > 2.4);
    if (name !== this.#shown?.name && !this.#scaleChosen) {
      // Start on the training data's scale, unless the field would look faint on it.
      const [[low, high], [least, most]] = [frame.trained, frame.stretched];
      byId("stretch").checked = most - least < 0.6 * (high - low);
    }
    main.style.setProperty("--aspect", picture.aspect);
    byId("quantity").textContent = name;
    this.#shown = { picture, frame, name };
    this.#draw();
  }

  #draw() {
    if (!this.#shown) return;
    const { picture, frame } = this.#shown;
    const limits = byId("stretch").checked ? frame.stretched : frame.trained;
    const palette = Uint8ClampedArray.from(this.palettes[frame.palette]);
    picture.draw(this.#canvas, frame, limits, palette);
    byId("palette").getContext("2d").putImageData(new ImageData(palette, 256), 0, 0);
    drawAxis(byId("colour-axis"), ...limits, 80);
    // The axes seldom change, and drawing them makes the browser lay out the page.
    const axes = JSON.stringify([picture.window, picture.labels, this.#canvas.clientWidth, this.#canvas.clientHeight]);
    if (picture.labels.length && axes !== this.#axes) {
      this.#axes = axes;
      const { left, right, bottom, top } = picture.window;
      drawAxis(byId("x-axis"), left, right, 110, picture.labels[0]);
      drawAxis(byId("y-axis"), bottom, top, 60, picture.labels[1]);
    }
    this.#read();
  }

  #nudge(event) {
    if (!PROBE_STEPS[event.key]) return;
    event.preventDefault();
    const step = event.shiftKey ? 0.1 : 0.01;
    const [across, down] = this.#pointer ?? [0.5, 0.5];
    const [right, lower] = PROBE_STEPS[event.key];
    this.#point(across + step * right, down + step * lower, "polite");
  }

  /** Screen readers hear the readout only when the keyboard moves the probe. */
  #point(across, down, announce = "off") {
    this.#pointer = [clamp(across, 0, 1), clamp(down, 0, 1)];
    byId("readout").ariaLive = announce;
    this.#read();
  }

  #read() {
    if (!this.#shown) return;
    const { picture, frame, name } = this.#shown;
    const [low, high] = frame.range;
    const uniform = high - low <= 1e-6 * Math.abs(high); // Its later digits are rounding noise.
    const bold = (value) => element("b", {}, format(value, uniform ? value : high - low));
    byId("probe").hidden = !this.#pointer;
    if (!this.#pointer) {
      byId("readout").replaceChildren("min ", bold(low), "    max ", bold(high));
      return;
    }
    const { value, across, down } = picture.read(frame, ...this.#pointer);
    const { left, right, bottom, top } = picture.window;
    const coordinates = [
      format(left + across * (right - left), right - left),
      format(top + down * (bottom - top), top - bottom),
    ];
    const place = picture.labels.map((label, axis) => `${label} ${coordinates[axis]}    `);
    byId("readout").replaceChildren(...place, ...(Number.isNaN(value) ? ["outside"] : [`${name} `, bold(value)]));
    Object.assign(byId("probe").style, { left: `${100 * across}%`, top: `${100 * down}%` });
  }
}
