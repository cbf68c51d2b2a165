// The training runs: their marks on the sliders, and the buttons that step through them.

import { byId } from "./elements.js";
import { nearest } from "./pictures.js";

/** Wire up the runs, and return the function to call whenever a slider has moved. */
export function trackRuns(runs, sliders, onJump) {
  const places = runs.map((run) => sliders.map((slider, column) => slider.fractionOf(run[column])));
  let closest = 0;

  function update() {
    const here = sliders.map((slider) => slider.fractionOf(slider.value));
    const distances = places.map((place) => Math.hypot(...place.map((at, column) => at - here[column])));
    closest = nearest(runs.length, (index) => distances[index]);
    sliders.forEach((slider, column) => slider.markNearest(runs[closest][column]));
    byId("nearest-run").textContent =
      distances[closest] < 1e-9 ? `Snapshot ${closest + 1} of ${runs.length}` : "Nearest training run";
  }

  function jump(step) {
    const run = runs.at((closest + step) % runs.length);
    sliders.forEach((slider, column) => {
      slider.stop();
      slider.show(run[column]);
    });
    onJump();
  }

  sliders.forEach((slider, column) => slider.markRuns(runs.map((run) => run[column])));
  byId("runs").hidden = false;
  byId("previous-run").onclick = () => jump(-1);
  byId("nearest-run").onclick = () => jump(0);
  byId("next-run").onclick = () => jump(1);
  return update;
}
