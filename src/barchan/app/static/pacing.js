// Fetching frames: coarse enough to keep up while a control moves, and sharp once it rests.

import { byId } from "./elements.js";
import { clamp } from "./numbers.js";
import { latency, latestOnly } from "./server.js";

// A frame may take this long, which leaves the browser time to paint thirty a second.
const BUDGET_MILLISECONDS = 26;
const REST_MILLISECONDS = 150;
const STALE_MILLISECONDS = 700;

/** The coarseness that keeps frames within the budget. Each step halves their pixels. */
class Coarseness {
  #previous = 0;
  #quickFrames = 0;
  #patience = 3;

  constructor(value, least, most) {
    Object.assign(this, { value: clamp(value, least, most), least, most });
  }

  /** One slow frame says little, since the server may have been preparing the picture. */
  record(milliseconds) {
    const excess = Math.min(milliseconds, this.#previous) / BUDGET_MILLISECONDS;
    this.#previous = milliseconds;
    this.#quickFrames = milliseconds < BUDGET_MILLISECONDS / 2 ? this.#quickFrames + 1 : 0;
    if (excess > 1) {
      this.#change(Math.min(Math.ceil(Math.log2(excess)), 2));
      this.#patience = Math.min(2 * this.#patience, 100); // So that it does not swing between two steps.
    } else if (this.#quickFrames >= this.#patience) {
      this.#change(-1);
    }
  }

  #change(steps) {
    this.value = clamp(this.value + steps, this.least, this.most);
    this.#previous = this.#quickFrames = 0;
  }
}

export class Pacer {
  #version = 0;
  #timer = 0;
  #moving;
  #draft = latestOnly(() => this.#showDraft());
  #settle = latestOnly(() => this.#showFinal());

  /**
   * `fetch(coarseness, final)` gives a function that draws its frame, or undefined if it failed.
   * `isFinal(coarseness)` says whether a draft needs nothing after it. `onRest` is called after the last
   * frame, and `markStale(true)` when there is none to match the controls.
   */
  constructor({ coarseness, coarsest, shapeMoves }, handlers) {
    Object.assign(this, handlers);
    // A view or a shape that moves needs new pixels for each frame, and the finest take too long to blend.
    this.levels = {
      params: new Coarseness(coarseness, shapeMoves ? 1 : 0, coarsest),
      view: new Coarseness(coarseness, 1, coarsest),
    };
  }

  /** Call when the "params" or the "view" have changed. */
  refresh(moving = "params") {
    this.#version++;
    this.#moving = moving;
    clearTimeout(this.#timer);
    byId("plot").ariaBusy = "true";
    this.#draft();
  }

  async #showDraft() {
    const [version, level, began] = [this.#version, this.levels[this.#moving], performance.now()];
    const coarseness = level.value;
    const late = setTimeout(() => this.markStale(true), STALE_MILLISECONDS);
    const draw = await this.fetch(coarseness, false);
    clearTimeout(late);
    this.markStale(!draw);
    if (draw) {
      draw();
      level.record(performance.now() - began - latency);
    }
    if (version !== this.#version) return;
    if (!draw) return this.#rest();
    this.#timer = setTimeout(() => (this.isFinal(coarseness) ? this.#rest() : this.#settle()), REST_MILLISECONDS);
  }

  /** Drafts do not wait for this, so a slow one never holds up a slider. */
  async #showFinal() {
    const version = this.#version;
    const draw = await this.fetch(0, true);
    if (version !== this.#version) return;
    draw?.();
    this.#rest();
  }

  #rest() {
    this.onRest();
    byId("plot").ariaBusy = "false";
  }
}
