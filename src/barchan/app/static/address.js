// The view as the part of the page's address after "#", so that it can be reloaded and sent.

import { notify } from "./elements.js";

// Safari refuses more than a hundred changes of the address in half a minute.
const WRITE_MILLISECONDS = 350;

export class Address {
  #given = new URLSearchParams(location.hash.slice(1));
  #unused = new Set(this.#given.keys());
  #timer = 0;

  /** `entries()` gives the present view, as pairs of a key and a value. Those without a value are left out. */
  constructor(entries) {
    this.entries = entries;
    addEventListener("hashchange", () => location.reload());
  }

  #take(key, value) {
    if (value !== undefined) this.#unused.delete(key);
    return value;
  }

  /** The number that the address came with, or undefined. */
  number(key) {
    const value = Number(this.#given.get(key) || NaN);
    return this.#take(key, Number.isFinite(value) ? value : undefined);
  }

  /** The index of the option that the address came with, or undefined. */
  choice(key, options) {
    const index = options.indexOf(this.#given.get(key));
    return this.#take(key, index < 0 ? undefined : index);
  }

  texts(key) {
    return this.#take(key, this.#given.getAll(key));
  }

  /** Say what the address asked for that this model lacks, since the picture is then not the one meant. */
  reportUnused() {
    const unused = [...this.#unused].map((key) => `${key}=${this.#given.get(key)}`).join(", ");
    notify("address", unused && `This model cannot show part of the address: ${unused}.`);
  }

  write() {
    const entries = this.entries().filter(([, value]) => value !== undefined && value !== null);
    const hash = `#${new URLSearchParams(entries)}`;
    if (hash === location.hash) return false;
    history.replaceState(null, "", hash);
    return true;
  }

  /** Write now, unless that was just done; then write a moment later. */
  update() {
    if (this.#timer || !this.write()) return;
    this.#timer = setTimeout(() => {
      this.#timer = 0;
      this.update();
    }, WRITE_MILLISECONDS);
  }
}
