// Where the picture is taken from: a slice through a volume, a camera round a surface, or nothing to choose.
// Each has `view(final)` for the server, `entries()` for the address, and a `caption()`.

import { byId, offerChoice } from "./elements.js";
import { exact } from "./numbers.js";
import { Slider } from "./slider.js";

function offerSliders(heading, sliders) {
  byId("view").hidden = false;
  byId("view-heading").textContent = heading;
  byId("view-sliders").replaceChildren(...sliders.map((slider) => slider.element));
}

class Fixed {
  following = false;

  constructor({ view }) {
    this.defaults = view;
  }

  view() {
    return this.defaults;
  }

  /** Take note of the frame that is being drawn. */
  drawn() {}

  entries() {
    return [];
  }

  caption() {
    return "";
  }
}

class Camera extends Fixed {
  constructor(setup, address, onChange) {
    super(setup);
    const slider = (key, range) => new Slider(range, address.number(`view.${key}`) ?? setup.view[key], onChange);
    this.turn = slider("azimuth", { name: "Turn", low: -180, high: 180 });
    this.tilt = slider("elevation", { name: "Tilt", low: -90, high: 90 });
    offerSliders("Camera", [this.turn, this.tilt]);
  }

  view() {
    return { ...this.defaults, azimuth: this.turn.value, elevation: this.tilt.value };
  }

  entries() {
    return [["view.azimuth", this.turn.value], ["view.elevation", this.tilt.value]];
  }
}

/** Each axis has its own slider. It follows the feature, whenever the controls rest, until it is moved. */
class Slice extends Fixed {
  constructor(setup, address, onChange) {
    super(setup);
    const names = setup.axes.map(({ name }) => name);
    this.slices = setup.axes.map((range) => {
      const position = address.number(`view.${range.name}`);
      const slice = { name: range.name, pinned: position !== undefined, aimed: false };
      slice.slider = new Slider(range, position ?? range.low, () => {
        this.#pin(true);
        onChange();
      });
      return slice;
    });
    this.#choose(address.choice("view.slice", names) ?? setup.firstAxis);
    offerChoice(byId("slice-axes"), "Slice across", names, this.axis, (axis) => {
      this.#choose(axis);
      onChange();
    });
    byId("follow").parentElement.hidden = false;
    byId("follow").onchange = ({ target }) => {
      this.slice.slider.stop();
      this.#pin(!target.checked);
      onChange();
    };
  }

  #choose(axis) {
    this.slice?.slider.stop();
    Object.assign(this, { axis, slice: this.slices[axis] });
    this.#pin(this.slice.pinned);
    offerSliders("Slice", [this.slice.slider]);
  }

  #pin(pinned) {
    Object.assign(this.slice, { pinned, aimed: false });
    this.following = byId("follow").checked = !pinned;
  }

  view(final) {
    const { pinned, aimed, slider } = this.slice;
    return { ...this.defaults, axis: this.axis, position: pinned || (aimed && !final) ? slider.value : null };
  }

  drawn(frame, view) {
    const slice = this.slices[view.axis];
    view.position = frame.position;
    if (slice.pinned) return;
    slice.aimed = true;
    if (document.activeElement !== slice.slider.box) slice.slider.show(frame.position);
  }

  entries() {
    const pinned = this.slices.filter(({ pinned }) => pinned);
    return [["view.slice", this.slice.name], ...pinned.map(({ name, slider }) => [`view.${name}`, slider.value])];
  }

  caption() {
    return `slice at ${this.slice.name} = ${exact(this.slice.slider.value)}`;
  }
}

export function viewpointFor(setup, address, onChange) {
  return new ({ volume: Slice, surface: Camera }[setup.kind] ?? Fixed)(setup, address, onChange);
}
