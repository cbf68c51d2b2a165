// What is drawn: the field, its component, and whether as predicted, as simulated, or by their difference.

import { byId, offerChoice } from "./elements.js";
import { percent } from "./numbers.js";

const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

export class Choices {
  constructor(model, setup, address, onChange) {
    Object.assign(this, { model, setup, onChange });
    const names = model.fields.map(({ name }) => name);
    const first = address.choice("view.field", names) ?? 0;
    this.field = model.fields[first];
    this.#offerField(this.field, address.choice("view.component", this.#components()) ?? null);
    offerChoice(byId("fields"), "Field", names, first, (index) => {
      this.#offerField(model.fields[index], null);
      onChange();
    });
    this.showings = [
      "prediction",
      ...(setup.hasStd ? ["uncertainty"] : []),
      ...(setup.hasSimulations ? ["simulation", "difference"] : []),
    ];
    this.offerShowing(address.choice("view.show", this.showings) ?? 0);
  }

  /** Whether what is shown exists only at the training runs. */
  get needsRun() {
    return ["simulation", "difference"].includes(this.showing);
  }

  offerShowing(picked) {
    this.showing = this.showings[picked];
    offerChoice(byId("showings"), "Show", this.showings.map(capitalised), picked, (index) => {
      this.showing = this.showings[index];
      this.onChange();
    });
  }

  #components() {
    const { components } = this.field;
    const length = components > 1 && this.setup.kind !== "particles" ? components : 0;
    return Array.from({ length }, (_, index) => (components <= 3 ? "xyz"[index] : `${index + 1}`));
  }

  #offerField(field, component) {
    Object.assign(this, { field, component });
    const labels = ["Magnitude", ...this.#components()];
    offerChoice(byId("components"), "Component", labels, component === null ? 0 : component + 1, (index) => {
      this.component = index ? index - 1 : null;
      this.onChange();
    });
    byId("about").textContent = this.#about().join(" · ");
  }

  #about() {
    const { field, model } = this;
    const facts = [field.method];
    if (model.training_params.length) facts.push(`${model.training_params.length} snapshots`);
    if (field.validation_error !== null) {
      // A model from the first release knows only its error relative to the field's size.
      const measure = field.relative_l2 === null ? "" : " of the field’s variation";
      const rival = model.model === "PODSurrogate" ? "" : ` (POD ${percent(field.pod_error)})`;
      facts.push(`held-out error ${percent(field.validation_error)}${measure}${rival}`);
    }
    return facts;
  }

  query() {
    return { field: this.field.name, component: this.component, showing: this.showing };
  }

  /** The `name` of the value at a point, and the `label` of the picture, which may be at the named `run`. */
  names(run) {
    const { field, component, setup, showing } = this;
    const vector = component === null ? `|${field.name}|` : `${field.name} ${this.#components()[component]}`;
    const name = setup.kind === "particles" ? "mass" : this.#components().length ? vector : field.name;
    if (showing === "simulation") return { name: `simulated ${name}`, label: `${name}, simulated` };
    if (showing === "difference") return { name: `error of ${name}`, label: `${name}, predicted − simulated` };
    if (showing === "prediction") return { name, label: run ? `${name}, predicted` : name };
    return { name, label: setup.kind === "curve" ? `${name}, with its ${percent(setup.bandLevel)} band` : `σ of ${name}` };
  }

  entries() {
    const { field, component, showing } = this;
    return [["view.field", field.name], ["view.component", this.#components()[component]], ["view.show", showing]];
  }
}
