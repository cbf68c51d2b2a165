// Builds the controls that the model calls for, and fetches a new frame whenever one of them changes.

import { byId, element, offerChoice } from "./elements.js";
import { Curve, Particles, Raster } from "./pictures.js";
import { trackRuns } from "./runs.js";
import { getJson, latestOnly, postForBytes } from "./server.js";
import { Slider } from "./slider.js";
import { Stage } from "./stage.js";

const [model, setup] = await Promise.all([getJson("api/model"), getJson("page/setup")]);
const runs = model.training_params;
const choice = { field: model.fields[0], component: null, std: false };
const view = setup.view;
const stage = new Stage(setup.palettes);
const refresh = latestOnly(() => showFrame().catch(complain));
const sliders = model.parameters.map(
  (parameter, index) => new Slider({ ...parameter, note: setup.notes[index] }, setup.start[index], refresh),
);
const markNearestRun = runs.length ? trackRuns(runs, sliders, refresh) : () => {};
const params = () => sliders.map((slider) => slider.value);

let picture = setup.curve ? new Curve(setup.curve) : setup.particles && new Particles(setup.particles);
let pictureView = picture && JSON.stringify(view);

function complain(error) {
  byId("notice").textContent = error.message;
}

async function showFrame() {
  // The controls may move while we wait, and the frame must match its raster and its name.
  const { field, component, std } = choice;
  const query = { params: params(), field: field.name, component, std, view: { ...view } };
  markNearestRun();
  if (JSON.stringify(query.view) !== pictureView) {
    picture = new Raster(await postForBytes("page/raster", { view: query.view }));
    pictureView = JSON.stringify(query.view);
  }
  const frame = await postForBytes("page/frame", query);
  frame.fractions = new Float32Array(frame.bytes);

  const part = component === null ? `|${field.name}|` : `${field.name} ${componentNames(field)[component]}`;
  const name = setup.particles ? "mass" : isVector(field) ? part : field.name;
  stage.show(picture, frame, std ? `σ of ${name}` : name);
  const outside = frame.extrapolated.join(", ");
  byId("notice").textContent = outside && `Extrapolating: ${outside} outside the training range`;
}

function isVector(field) {
  return field.components > 1 && !setup.particles;
}

function componentNames({ components }) {
  return Array.from({ length: components }, (_, index) => (components <= 3 ? "xyz"[index] : `${index + 1}`));
}

function choose(change) {
  Object.assign(choice, change);
  byId("stretch").disabled = choice.std;
  refresh();
}

function chooseField(field) {
  const labels = isVector(field) ? ["Magnitude", ...componentNames(field)] : [];
  offerChoice(byId("components"), "Component", labels, 0, (index) => choose({ component: index ? index - 1 : null }));
  const percent = (error) => `${Number((100 * error).toPrecision(2))}%`;
  const facts = [field.method];
  if (runs.length) facts.push(`${runs.length} snapshots`);
  if (field.validation_error !== null) {
    const rival = model.model === "PODSurrogate" ? "" : ` (POD ${percent(field.pod_error)})`;
    facts.push(`held-out error ${percent(field.validation_error)}${rival}`);
  }
  byId("about").textContent = facts.join(" · ");
  choose({ field, component: null });
}

let viewSliders = [];

function offerView(heading, ranges) {
  viewSliders.forEach((slider) => slider.stop());
  viewSliders = Object.entries(ranges).map(
    ([key, range]) =>
      new Slider(range, view[key], (value) => {
        view[key] = Math.min(Math.max(value, range.low), range.high);
        refresh();
      }),
  );
  byId("view").hidden = false;
  byId("view-heading").textContent = heading;
  byId("view-sliders").replaceChildren(...viewSliders.map((slider) => slider.element));
}

function chooseSlice(axis) {
  const range = setup.axes[axis];
  Object.assign(view, { axis, position: range.start });
  offerView("Slice", { position: range });
  refresh();
}

async function download(csv) {
  const { bytes, suffix } = await postForBytes("page/download", { params: params(), std: choice.std, csv });
  const href = URL.createObjectURL(new Blob([bytes]));
  element("a", { href, download: `${setup.title}-prediction${suffix}` }).click();
  URL.revokeObjectURL(href);
}

document.title = `${setup.title} · barchan`;
Object.assign(document.querySelector("main"), { className: setup.kind, hidden: false });
byId("title").textContent = setup.title;
byId("sliders-heading").textContent = runs.length ? "Parameters" : "Modes, in standard deviations";
byId("sliders").append(...sliders.map((slider) => slider.element));
byId("download").onclick = () => download(false).catch(complain);
byId("download-table").onclick = () => download(true).catch(complain);

const names = (items) => items.map((item) => item.name);
const quantities = setup.hasStd ? ["Prediction", "Uncertainty"] : [];
offerChoice(byId("fields"), "Field", names(model.fields), 0, (index) => chooseField(model.fields[index]));
offerChoice(byId("quantities"), "Quantity", quantities, 0, (index) => choose({ std: index === 1 }));
if (setup.kind === "volume") {
  offerChoice(byId("slice-axes"), "Slice across", names(setup.axes), setup.firstAxis, chooseSlice);
  chooseSlice(setup.firstAxis);
} else if (setup.kind === "surface") {
  offerView("Camera", {
    azimuth: { name: "Turn", low: -180, high: 180 },
    elevation: { name: "Tilt", low: -90, high: 90 },
  });
}
chooseField(choice.field);
