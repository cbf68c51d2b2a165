// The model's scalar results, and the quantities that the user adds, each with its error bar.

import { byId, element } from "./elements.js";
import { errorBar, format } from "./numbers.js";
import { latestOnly, postForJson, Unanswered } from "./server.js";

// Values that take longer than this would slow the picture, so they wait until the controls rest.
const QUICK_MILLISECONDS = 25;

export class Quantities {
  #rows = new Map();
  #quick = false;
  #shown = "";
  #fetch = latestOnly(() => this.#fetchValues());

  /** `params()` gives the sliders' values. */
  constructor(model, address, params) {
    Object.assign(this, { address, params });
    byId("quantities").hidden = false;
    const example = model.fields.length ? `max(${model.fields[0].name})` : `2 * ${model.results[0].name}`;
    byId("new-quantity").placeholder = `Add one, such as ${example}`;
    byId("quantity-form").onsubmit = (event) => {
      event.preventDefault();
      this.#addTyped();
    };
    for (const { name } of model.results) this.#add(name, false);
    for (const text of address.texts("view.quantity")) this.#add(text, true);
  }

  entries() {
    return [...this.#rows].filter(([, row]) => row.own).map(([text]) => ["view.quantity", text]);
  }

  /** Call when the parameters change, and again when they are at `rest`. */
  update(rest) {
    if (!this.#rows.size || this.#shown === JSON.stringify([this.params(), this.#rows.size])) return;
    if (!this.#quick) byId("quantity-rows").classList.add("stale");
    if (rest || this.#quick) this.#fetch();
  }

  #add(text, own) {
    if (this.#rows.has(text)) return;
    const [label, value] = [element("th", { scope: "row" }, text), element("td")];
    const remove = element("button", { type: "button", ariaLabel: `Remove ${text}`, hidden: !own }, "×");
    const line = element("tr", {}, label, value, element("td", {}, remove));
    remove.onclick = () => {
      this.#rows.delete(text);
      this.#shown = "";
      line.remove();
      this.address.update();
    };
    this.#rows.set(text, { value, own });
    byId("quantity-rows").append(line);
  }

  #ask(texts) {
    return postForJson("page/quantities", { params: this.params(), quantities: texts });
  }

  async #addTyped() {
    const box = byId("new-quantity");
    const text = box.value.trim();
    if (!text) return;
    const [{ fault }] = await this.#ask([text]).catch(({ message }) => [{ fault: message }]);
    byId("quantity-fault").textContent = fault ?? "";
    if (fault) return;
    box.value = "";
    this.#add(text, true);
    this.address.update();
    this.update(true);
  }

  async #fetchValues() {
    const [rows, began] = [[...this.#rows], performance.now()];
    const asked = JSON.stringify([this.params(), rows.length]);
    let answers;
    try {
      answers = await this.#ask(rows.map(([text]) => text));
      this.#shown = asked;
    } catch (error) {
      answers = rows.map(() => ({ fault: error instanceof Unanswered ? "no answer" : error.message }));
      this.#shown = "";
    }
    this.#quick = performance.now() - began < QUICK_MILLISECONDS;
    rows.forEach(([, row], index) => row.value.replaceChildren(...words(answers[index])));
    const current = asked === JSON.stringify([this.params(), this.#rows.size]);
    byId("quantity-rows").classList.toggle("stale", !current && !this.#quick);
  }
}

function words({ value, std, fault }) {
  if (fault || value === null) return [element("i", {}, fault ?? "undefined")];
  // The digits go as far as the error bar makes worthwhile, and are never fewer than four.
  return [element("b", {}, format(value, Math.min(Math.abs(value), 1000 * std || Infinity))), errorBar(std)];
}
