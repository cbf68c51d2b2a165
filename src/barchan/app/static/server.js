// Talking to the server, which alone evaluates the model, and noticing when it stops or changes.

const PULSE_MILLISECONDS = 1500;
// The server answers a pulse even while it computes a picture, so only a hung one takes this long.
const PATIENCE_MILLISECONDS = 5000;

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
let watcher = { headers: {} };
let inFlight = new AbortController();

/** The shortest round trip so far, in milliseconds: the part of a request that no less work would save. */
export let latency = 0;

/** A request got no answer. The watcher has been told, so its sender need not say so. */
export class Unanswered extends Error {
  message = "The server does not answer.";
}

/** The headers and bytes of an answer. */
async function request(path, options) {
  let response, bytes;
  try {
    response = await fetch(path, { ...options, headers: watcher.headers });
    bytes = await response.arrayBuffer();
  } catch {
    if (options.signal.reason instanceof Unanswered) throw options.signal.reason;
    response = { status: 503 };
  }
  if (response.ok) return { headers: response.headers, bytes };
  if (response.status === 409) watcher.onReplaced();
  // A proxy answers for a server that is down.
  if ([409, 502, 503, 504].includes(response.status)) {
    watcher.onLost?.();
    watcher.lost = true;
    throw new Unanswered();
  }
  const { detail } = await new Response(bytes).json().catch(() => ({}));
  throw new Error(detail ?? `The server failed, with status ${response.status}.`);
}

export async function getJson(path) {
  const { bytes } = await request(path, { signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
  return new Response(bytes).json();
}

/** An answer's bytes, and the facts that its header gives about them. */
export async function postForBytes(path, body) {
  const { headers, bytes } = await request(path, { method: "POST", body: JSON.stringify(body), signal: inFlight.signal });
  return { ...JSON.parse(headers.get("X-Facts")), bytes };
}

export async function postForJson(path, body) {
  return new Response((await postForBytes(path, body)).bytes).json();
}

const answers = (path) => getJson(path).then(() => true, () => false);

export async function untilAnswered(...paths) {
  do await pause(PULSE_MILLISECONDS);
  while ((await Promise.all(paths.map(answers))).includes(false));
}

/** Keep asking whether the model with this `fingerprint` is still served, and tell the handlers of changes. */
export async function watchServer(fingerprint, { onLost, onFound, onReplaced }) {
  watcher = { headers: { "X-Model": fingerprint }, onLost, onReplaced, lost: false };
  for (;;) {
    await pause(PULSE_MILLISECONDS);
    if (document.hidden) continue;
    const began = performance.now();
    const alive = await answers("page/alive");
    if (alive) latency = Math.min(latency || Infinity, performance.now() - began);
    if (!watcher.lost) continue;
    // Requests that were sent to a hung server may never end.
    inFlight.abort(new Unanswered());
    inFlight = new AbortController();
    watcher.lost = !alive;
    if (alive) onFound();
  }
}

/** Wrap a task so that one runs at a time, and all calls made meanwhile lead to just one more. */
export function latestOnly(task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await task();
      }
    } finally {
      running = false;
    }
  };
}
