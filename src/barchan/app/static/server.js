// Talking to the server, which alone evaluates the model.

async function request(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Start barchan serve again.");
  });
  if (!response.ok) {
    const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
    throw new Error(detail);
  }
  return response;
}

export async function getJson(path) {
  return (await request(path)).json();
}

/** An answer's bytes, and the facts that its header gives about them. */
export async function postForBytes(path, body) {
  const response = await request(path, body);
  return { ...JSON.parse(response.headers.get("X-Facts")), bytes: await response.arrayBuffer() };
}

/** Wrap a task so that one runs at a time, and all calls made meanwhile lead to just one more. */
export function latestOnly(task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await task();
    }
    running = false;
  };
}
