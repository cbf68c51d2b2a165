// The picture with its axes and its colour bar.

import { byId, drawAxis } from "./elements.js";
import { PICTURES } from "./pictures.js";
import { Readout } from "./readout.js";

const SCALES = ["training", "frame"];

export class Stage {
  #canvas = byId("picture");
  #stretch = byId("stretch");
  #readout = new Readout();
  #axes = "";
  #scaleChosen;
  shown = null;

  constructor({ kind, palettes }, address) {
    Object.assign(this, { Picture: PICTURES[kind], palettes });
    const scale = address.choice("view.scale", SCALES);
    this.#scaleChosen = scale !== undefined;
    this.#stretch.checked = scale === 1;
    if (kind === "volume") byId("stretch-label").textContent = "Scale to this slice";
    this.#stretch.onchange = () => {
      this.#scaleChosen = true;
      this.#draw();
      address.update();
    };
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
  }

  entries() {
    return this.shown || this.#scaleChosen ? [["view.scale", SCALES[Number(this.#stretch.checked)]]] : [];
  }

  /** The values at the ends of the colour bar. */
  get limits() {
    return this.#stretch.checked ? this.shown.frame.stretched : this.shown.frame.trained;
  }

  /** Draw a frame. `sight` holds the `query` that it answers, the `name` of its field, and its `label`. */
  show(frame, sight) {
    const main = document.querySelector("main");
    // A volume's slices have several shapes, so it keeps its controls at the side.
    if (!this.shown) main.classList.toggle("wide", frame.aspect > 2.4 && !main.matches(".volume"));
    const subject = `${sight.name} ${sight.query.view.axis}`;
    if (subject !== this.shown?.subject && !this.#scaleChosen) {
      // Start on the training data's scale, unless the field would look faint on it.
      const [[low, high], [least, most]] = [frame.trained, frame.stretched];
      this.#stretch.checked = most - least < 0.6 * (high - low);
    }
    this.#stretch.disabled = ["uncertainty", "difference"].includes(sight.query.showing) && !frame.banded;
    main.style.setProperty("--aspect", frame.aspect);
    byId("quantity").textContent = sight.label;
    this.shown = { ...sight, subject, frame, picture: new this.Picture(frame) };
    this.#draw();
  }

  /** Say, or stop saying, that the picture is not that of the controls. */
  markStale(stale) {
    byId("stale").hidden = !stale;
  }

  #draw() {
    if (!this.shown) return;
    const { picture, frame } = this.shown;
    const palette = Uint8ClampedArray.from(this.palettes[frame.palette]);
    picture.draw(this.#canvas, this.limits, palette);
    // The axes seldom change, and drawing them makes the browser lay out the page.
    const { left, right, bottom, top } = picture.window;
    const size = [this.#canvas.clientWidth, this.#canvas.clientHeight];
    const axes = JSON.stringify([left, right, bottom, top, frame.labels, size]);
    if (frame.labels.length && axes !== this.#axes) {
      this.#axes = axes;
      drawAxis(byId("x-axis"), left, right, 110, frame.labels[0]);
      drawAxis(byId("y-axis"), bottom, top, 60, frame.labels[1]);
    }
    byId("palette").getContext("2d").putImageData(new ImageData(palette, 256), 0, 0);
    drawAxis(byId("colour-axis"), ...this.limits, 80);
    this.#readout.show(this.shown);
  }
}
