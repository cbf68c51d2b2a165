// Builds the controls that the model calls for, and fetches a new frame whenever one of them changes.

import { Address } from "./address.js";
import { Choices } from "./choices.js";
import { byId, element, notify } from "./elements.js";
import { Pacer } from "./pacing.js";
import { Quantities } from "./quantities.js";
import { Runs } from "./runs.js";
import { postForBytes, Unanswered, watchServer } from "./server.js";
import { Slider } from "./slider.js";
import { Stage } from "./stage.js";
import { viewpointFor } from "./views.js";

/** A handler of errors that shows them as notices from this `source`. */
const complaint = (source) => (error) => notify(source, error instanceof Unanswered ? "" : error.message);

class Explorer {
  constructor(model, setup) {
    const drawn = model.fields.length > 0;
    const surrogate = model.training_params.length > 0;
    const change = () => this.#change();
    const address = (this.address = new Address(() => this.#entries()));
    this.sliders = model.parameters.map((parameter, index) => {
      const slider = new Slider({ ...parameter, note: setup.notes[index] }, setup.start[index], change);
      slider.show(slider.valueAt(slider.fractionOf(slider.value)));
      return slider;
    });
    const start = this.#params();
    this.sliders.forEach((slider) => slider.show(address.number(slider.name) ?? slider.value));
    this.runs = new Runs(model.training_params, model.training_labels, this.sliders, change);
    if (surrogate) this.quantities = new Quantities(model, address, () => this.#params());
    if (drawn) {
      this.choices = new Choices(model, setup, address, () => this.#choose());
      this.viewpoint = viewpointFor(setup, address, () => this.#change("view"));
      this.stage = new Stage(setup, address);
    }
    this.pacer = new Pacer(setup, {
      fetch: (coarseness, final) => this.#fetch(coarseness, final).catch(complaint("frame")),
      isFinal: (coarseness) => !drawn || (coarseness === 0 && !this.viewpoint.following),
      markStale: (stale) => this.stage?.markStale(stale),
      onRest: () => {
        address.write();
        this.quantities?.update(true);
      },
    });

    byId("sliders-heading").textContent = surrogate ? "Parameters" : "Modes, in standard deviations";
    byId("sliders").append(...this.sliders.map((slider) => slider.element));
    byId("reset").textContent = surrogate ? "Reset" : "Reset to the mean";
    byId("reset").onclick = () => this.#reset(start);
    byId("downloads").hidden = !drawn;
    byId("download").onclick = () => this.#saveData(false);
    byId("download-table").onclick = () => this.#saveData(true);
    byId("download-figure").onclick = () => this.#saveFigure();

    this.#change();
    address.reportUnused();
    this.#watch(setup.fingerprint);
  }

  #params() {
    return this.sliders.map((slider) => slider.value);
  }

  #entries() {
    const parts = [this.choices, this.viewpoint, this.stage, this.quantities];
    return [...this.sliders.map(({ name, value }) => [name, value]), ...parts.flatMap((part) => part?.entries() ?? [])];
  }

  #change(moving = "params") {
    this.run = this.runs.update();
    if (this.choices?.needsRun && !this.run) this.choices.offerShowing(0);
    notify("address", "");
    notify("download", "");
    this.address.update();
    this.pacer.refresh(moving);
    this.quantities?.update(false);
  }

  #choose() {
    if (this.choices.needsRun) this.runs.jump();
    this.#change();
  }

  #reset(start) {
    this.sliders.forEach((slider, index) => {
      slider.stop();
      slider.show(start[index]);
    });
    this.#change();
  }

  /** Fetch a frame, and return the function that draws it. The controls may move meanwhile. */
  async #fetch(coarseness, final) {
    const view = this.viewpoint?.view(final);
    const query = { params: this.#params(), ...this.choices?.query(), view, coarseness };
    const names = this.choices?.names(this.run);
    const frame = await postForBytes("page/frame", query);
    return () => {
      notify("frame", frame.caution);
      this.viewpoint?.drawn(frame, view);
      this.stage?.show(frame, { query, ...names });
    };
  }

  #saveData(csv) {
    save("page/download", { params: this.#params(), std: this.choices.showing === "uncertainty", csv });
  }

  #saveFigure() {
    const { stage, viewpoint, run } = this;
    if (!stage.shown) return;
    const { query, label } = stage.shown;
    const caption = [run, viewpoint.caption()].filter(Boolean).join(", ");
    save("page/figure", { ...query, coarseness: 0, limits: stage.limits, label, caption });
  }

  #watch(fingerprint) {
    const banner = byId("connection");
    watchServer(fingerprint, {
      onLost: () => {
        banner.textContent = "The server does not answer. If it has stopped, start barchan serve again: this page will carry on.";
      },
      onFound: () => {
        banner.textContent = "";
        this.#change();
      },
      onReplaced: () => {
        this.address.write();
        location.reload();
      },
    });
  }
}

async function save(path, query) {
  try {
    const { bytes, name } = await postForBytes(path, query);
    const href = URL.createObjectURL(new Blob([bytes]));
    element("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    complaint("download")(error);
  }
}

export function explore(model, setup) {
  document.title = `${setup.title} · barchan`;
  byId("title").textContent = setup.title;
  Object.assign(document.querySelector("main"), { className: setup.kind, hidden: false });
  new Explorer(model, setup);
}
