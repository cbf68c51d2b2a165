// The three ways to draw a frame. Each has a `window`, `labels`, an `aspect`, and two methods:
// `draw(canvas, frame, limits, palette)`, and `read(frame, across, down)`, which takes fractions of
// the picture and gives the value there and the place to mark.

import { clamp } from "./elements.js";

const valueOf = ({ fractions, range: [low, high] }, node) => low + fractions[node] * (high - low);
const between = (start, end, fraction) => start + fraction * (end - start);

/** Match the canvas to the screen's pixels, and return a context that measures in the page's. */
function sharpContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** A plane, slice or surface: the server says which nodes each pixel blends. */
export class Raster {
  constructor({ bytes, width, height, depth, labels, ...window }) {
    const count = width * height * depth;
    Object.assign(this, { window, labels, depth, aspect: width / height });
    this.corners = new Int32Array(bytes, 0, count);
    this.weights = new Uint8Array(bytes, 4 * count, count);
    this.shade = new Uint8Array(bytes, 5 * count);
    this.image = new ImageData(width, height);
  }

  #nearestNode(pixel) {
    let best = pixel * this.depth;
    for (let index = best + 1; index < (pixel + 1) * this.depth; index++) {
      if (this.weights[index] > this.weights[best]) best = index;
    }
    return this.corners[best];
  }

  draw(canvas, frame, [low, high], palette) {
    const { corners, weights, depth, image, shade } = this;
    const levels = frame.fractions.map((_, node) => (256 * (valueOf(frame, node) - low)) / (high - low));
    const colours = new Uint32Array(palette.buffer);
    const pixels = new Uint32Array(image.data.buffer);
    for (let pixel = 0; pixel < pixels.length; pixel++) {
      if (corners[pixel * depth] < 0) continue;
      let level = 0;
      for (let index = pixel * depth; index < (pixel + 1) * depth; index++) {
        level += weights[index] * levels[corners[index]];
      }
      // Beside a hole of NaN, the nearest node decides.
      level = Number.isNaN(level) ? levels[this.#nearestNode(pixel)] : level / 255;
      pixels[pixel] = Number.isNaN(level) ? 0 : colours[level < 0 ? 0 : level > 255 ? 255 : level | 0];
    }
    for (let pixel = 0; pixel < shade.length; pixel++) {
      for (let channel = 0; channel < 3; channel++) image.data[4 * pixel + channel] *= shade[pixel] / 255;
    }
    if (canvas.width !== image.width || canvas.height !== image.height) {
      Object.assign(canvas, { width: image.width, height: image.height });
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
  }

  read(frame, across, down) {
    const { width, height } = this.image;
    const [column, row] = [Math.min(across * width, width - 1), Math.min(down * height, height - 1)];
    const value = valueOf(frame, this.#nearestNode(Math.floor(row) * width + Math.floor(column)));
    return { value, across, down };
  }
}

/** A field on a line. Its window's height follows the limits. */
export class Curve {
  aspect = 1.6;

  constructor({ positions, breaks, label }) {
    const [left, right] = [positions[0], positions.at(-1)];
    Object.assign(this, { window: { left, right }, labels: [label], breaks: new Set(breaks) });
    this.places = positions.map((position) => (position - left) / (right - left || 1));
  }

  #down(frame, node) {
    return (this.window.top - valueOf(frame, node)) / (this.window.top - this.window.bottom);
  }

  /** The unbroken stretches of the line, each a list of places. */
  #pieces(frame) {
    const pieces = [[]];
    this.places.forEach((across, node) => {
      const down = this.#down(frame, node);
      if (Number.isNaN(down) || this.breaks.has(node)) pieces.push([]);
      if (!Number.isNaN(down)) pieces.at(-1).push([across, down]);
    });
    return pieces.filter((piece) => piece.length);
  }

  draw(canvas, frame, [low, high]) {
    Object.assign(this.window, { bottom: between(low, high, -0.04), top: between(low, high, 1.04) });
    const context = sharpContext(canvas);
    const { clientWidth, clientHeight } = canvas;
    const { color } = getComputedStyle(canvas);
    const zero = clientHeight * clamp(this.window.top / (this.window.top - this.window.bottom), 0, 1);
    Object.assign(context, { strokeStyle: color, fillStyle: color, lineWidth: 2.5, lineJoin: "round" });
    for (const piece of this.#pieces(frame)) {
      context.beginPath();
      for (const [across, down] of piece) context.lineTo(across * clientWidth, down * clientHeight);
      context.globalAlpha = 1;
      context.stroke();
      for (const [across] of [piece.at(-1), piece[0]]) context.lineTo(across * clientWidth, zero);
      context.globalAlpha = 0.13;
      context.fill();
    }
  }

  read(frame, across) {
    const node = nearest(this.places.length, (index) => Math.abs(this.places[index] - across));
    return { value: valueOf(frame, node), across: this.places[node], down: clamp(this.#down(frame, node), 0, 1) };
  }
}

/** A cloud of masses as discs. A frame lists the masses, then each disc's `across`, then its `down`. */
export class Particles {
  constructor({ width, height, labels, ...window }) {
    Object.assign(this, { window, labels, aspect: width / height });
  }

  #discs(frame) {
    const count = frame.fractions.length / 3;
    return Array.from({ length: count }, (_, index) => ({
      value: valueOf(frame, index),
      across: frame.fractions[count + index],
      down: frame.fractions[2 * count + index],
    }));
  }

  draw(canvas, frame, [low, high], palette) {
    const context = sharpContext(canvas);
    const { clientWidth, clientHeight } = canvas;
    const discs = this.#discs(frame).sort((one, other) => one.value - other.value);
    const largest = clamp(0.2 * Math.sqrt((clientWidth * clientHeight) / discs.length), 2, 16);
    context.strokeStyle = "#8888";
    for (const { value, across, down } of discs) {
      const level = 4 * Math.floor(clamp((256 * (value - low)) / (high - low), 0, 255));
      context.fillStyle = `rgb(${palette.subarray(level, level + 3)})`;
      context.beginPath();
      const radius = largest * Math.sqrt(clamp(value / high, 0, 4));
      context.arc(across * clientWidth, down * clientHeight, radius, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    }
  }

  read(frame, across, down) {
    const discs = this.#discs(frame);
    const distance = (index) => Math.hypot((discs[index].across - across) * this.aspect, discs[index].down - down);
    return discs[nearest(discs.length, distance)];
  }
}

/** The index below `count` with the least `distance`. */
export function nearest(count, distance) {
  let best = 0;
  for (let index = 1; index < count; index++) if (distance(index) < distance(best)) best = index;
  return best;
}
