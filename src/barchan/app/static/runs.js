// The training runs: their marks on the sliders, their names, and the buttons that step through them.

import { byId, nearest } from "./elements.js";

export class Runs {
  #closest = 0;

  constructor(rows, names, sliders, onJump) {
    Object.assign(this, { rows, names, sliders });
    this.places = rows.map((row) => sliders.map((slider, column) => slider.fractionOf(row[column])));
    if (!rows.length) return;
    sliders.forEach((slider, column) => slider.markRuns(rows.map((row) => row[column])));
    byId("runs").hidden = false;
    for (const [id, step] of Object.entries({ "previous-run": -1, "nearest-run": 0, "next-run": 1 })) {
      byId(id).onclick = () => {
        this.jump(step);
        onJump();
      };
    }
  }

  /** Mark the nearest run, and return its name if the sliders stand exactly on it. */
  update() {
    const { rows, names, places, sliders } = this;
    if (!rows.length) return undefined;
    const here = sliders.map((slider) => slider.fractionOf(slider.value));
    const distances = places.map((place) => Math.hypot(...place.map((at, column) => at - here[column])));
    const index = (this.#closest = nearest(rows.length, (index) => distances[index]));
    sliders.forEach((slider, column) => slider.markNearest(rows[index][column]));
    const reached = sliders.every((slider, column) => slider.value === rows[index][column]);
    const text = reached ? `${index + 1} of ${rows.length}: ${names[index]}` : "Nearest training run";
    if (text !== byId("nearest-run").textContent) byId("nearest-run").textContent = text;
    return reached ? names[index] : undefined;
  }

  /** Move the sliders to the nearest run, or to one so many `steps` from it. */
  jump(steps = 0) {
    const row = this.rows.at((this.#closest + steps) % this.rows.length);
    this.sliders.forEach((slider, column) => {
      slider.stop();
      slider.show(row[column]);
    });
  }
}
