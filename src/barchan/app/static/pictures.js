// The three ways to draw a frame. Each has `draw(canvas, limits, palette)`, and a `window` for the axes.

import { nearest } from "./elements.js";
import { clamp } from "./numbers.js";

const LEVELS = 65535; // The last marks an empty pixel.
const between = (start, end, fraction) => start + fraction * (end - start);

/** Match the canvas to the screen's pixels, and return a context that measures in the page's. */
function sharpContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** Float32 bytes as so many rows. */
function rowsOf(bytes, count) {
  const length = bytes.byteLength / 4 / count;
  return Array.from({ length: count }, (_, row) => new Float32Array(bytes, 4 * row * length, length));
}

/** A plane, slice or surface: each pixel's level within the frame's range, and then a surface's shade. */
class Raster {
  constructor({ bytes, window, range }) {
    const count = window.width * window.height;
    Object.assign(this, { window, range });
    this.levels = new Uint16Array(bytes, 0, count);
    this.shade = new Uint8Array(bytes, 2 * count);
  }

  draw(canvas, [low, high], palette) {
    const { levels, shade, range, window } = this;
    const offset = (256 * (range[0] - low)) / (high - low);
    const gain = (256 * (range[1] - range[0])) / (high - low) / (LEVELS - 1);
    const image = new ImageData(window.width, window.height);
    const [colours, pixels] = [palette, image.data].map(({ buffer }) => new Uint32Array(buffer));
    for (let pixel = 0; pixel < pixels.length; pixel++) {
      const colour = offset + gain * levels[pixel];
      if (levels[pixel] < LEVELS) pixels[pixel] = colours[colour < 0 ? 0 : colour > 255 ? 255 : colour | 0];
    }
    for (let pixel = 0; pixel < shade.length; pixel++) {
      for (let channel = 0; channel < 3; channel++) image.data[4 * pixel + channel] *= shade[pixel] / 255;
    }
    if (canvas.width !== image.width || canvas.height !== image.height) {
      Object.assign(canvas, { width: image.width, height: image.height });
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
  }
}

/** A field on a line: rows of places, values, and perhaps a band's two edges. NaN breaks the line. */
class Curve {
  constructor({ bytes, window, range, banded }) {
    Object.assign(this, { window, range });
    [this.places, this.line, ...this.band] = rowsOf(bytes, banded ? 4 : 2);
  }

  /** How far down the picture a value lies. */
  downOf(value) {
    return (this.window.top - value) / (this.window.top - this.window.bottom);
  }

  /** The unbroken stretches of the line, each a list of indices. */
  #pieces() {
    const pieces = [[]];
    this.line.forEach((fraction, index) => (Number.isNaN(fraction) ? pieces.push([]) : pieces.at(-1).push(index)));
    return pieces.filter((piece) => piece.length);
  }

  draw(canvas, [low, high]) {
    Object.assign(this.window, { bottom: between(low, high, -0.04), top: between(low, high, 1.04) });
    const context = sharpContext(canvas);
    const { clientWidth, clientHeight } = canvas;
    const { color } = getComputedStyle(canvas);
    const { places, line, band, range } = this;
    const trace = (indices, down) => {
      for (const index of indices) context.lineTo(places[index] * clientWidth, down(index) * clientHeight);
    };
    const along = (row) => (index) => this.downOf(between(...range, row[index]));
    // Without a band, the area down to zero is filled.
    const edges = band.length ? band.map(along) : [along(line), () => clamp(this.downOf(0), 0, 1)];
    Object.assign(context, { strokeStyle: color, fillStyle: color, lineJoin: "round" });
    context.lineWidth = band.length ? 1.5 : 2.5;
    for (const piece of this.#pieces()) {
      context.beginPath();
      trace(piece, edges[0]);
      trace(piece.toReversed(), edges[1]);
      context.globalAlpha = band.length ? 0.3 : 0.13;
      context.fill();
      context.beginPath();
      trace(piece, along(line));
      context.globalAlpha = 1;
      context.stroke();
    }
  }
}

/** A cloud of masses as discs: rows of their masses, and of how far across and down each lies. */
class Particles {
  constructor({ bytes, window, range, labels, aspect }) {
    Object.assign(this, { window, labels, aspect });
    const [masses, across, down] = rowsOf(bytes, 3);
    const disc = (mass, index) => ({ value: between(...range, mass), across: across[index], down: down[index] });
    this.discs = Array.from(masses, disc).sort((one, other) => one.value - other.value);
  }

  draw(canvas, [low, high], palette) {
    const context = sharpContext(canvas);
    const { clientWidth, clientHeight } = canvas;
    const largest = clamp(0.2 * Math.sqrt((clientWidth * clientHeight) / this.discs.length), 2, 16);
    context.strokeStyle = "#8888";
    for (const { value, across, down } of this.discs) {
      const level = 4 * Math.floor(clamp((256 * (value - low)) / (high - low), 0, 255));
      context.fillStyle = `rgb(${palette.subarray(level, level + 3)})`;
      context.beginPath();
      const radius = largest * Math.sqrt(clamp(value / high, 0, 4));
      context.arc(across * clientWidth, down * clientHeight, radius, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    }
  }

  /** The disc nearest to these fractions of the picture, in the form of the server's readings. */
  read({ across, down }) {
    const { discs, aspect, labels } = this;
    const { left, right, bottom, top } = this.window;
    const distance = (index) => Math.hypot((discs[index].across - across) * aspect, discs[index].down - down);
    const disc = discs[nearest(discs.length, distance)];
    const place = [
      [labels[0], between(left, right, disc.across), right - left],
      [labels[1], between(top, bottom, disc.down), top - bottom],
    ];
    return { ...disc, place };
  }
}

export const PICTURES = { curve: Curve, plane: Raster, surface: Raster, volume: Raster, particles: Particles };
