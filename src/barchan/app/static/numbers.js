// Writing numbers for people, and reading theirs.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const decade = (value) => Math.floor(Math.log10(Math.abs(value)));

/** A number in full, but for the noise in its last digits. */
export function exact(value) {
  const tidy = Number(value.toPrecision(15));
  const plain = tidy === 0 || (Math.abs(tidy) >= 1e-4 && Math.abs(tidy) < 1e15);
  return plain ? String(tidy) : tidy.toExponential();
}

/** A number with the digits that tell apart values about `span / 1000` from each other. */
export function round(value, span = value) {
  const extra = span ? decade(value) - decade(span) : 0;
  return Number(value.toPrecision(clamp(4 + (extra || 0), 3, 15)));
}

export function format(value, span = value) {
  const rounded = round(value, span);
  const [full, scientific] = [exact(rounded), rounded.toExponential()];
  return Math.abs(rounded) >= 1e7 && scientific.length < full.length ? scientific : full;
}

export const percent = (fraction) => `${Number((100 * fraction).toPrecision(2))}%`;

/** The error bar that follows a value, or nothing if there is none. */
export const errorBar = (std) => (Number.isFinite(std) ? ` ± ${format(Number(std.toPrecision(2)))}` : "");

/** The round number of 1, 2 or 5 times a power of ten that is nearest to `rough`. */
export function roundStep(rough) {
  const power = 10 ** decade(rough);
  return power * [1, 2, 5, 10].find((factor) => 1.4 * factor * power >= rough);
}

/** The numbers that typed text may mean: none, one, or two for the likes of "1,500". */
export function meanings(typed) {
  const text = typed
    .normalize("NFKC")
    .replace(/[\s'’_]/g, "")
    .replace(/[−–]/g, "-")
    .replace(/d|[x×*]10\^?/i, "e");
  const spellings = [];
  if (/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text.replace(",", "."))) spellings.push(text.replace(",", "."));
  if (/^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text)) spellings.push(text.replaceAll(",", ""));
  if (/^[-+]?[1-9]\d{0,2}((\.\d{3})+,\d*|(\.\d{3}){2,})$/.test(text)) {
    spellings.push(text.replaceAll(".", "").replace(",", "."));
  }
  return spellings.map(Number).filter(Number.isFinite);
}
