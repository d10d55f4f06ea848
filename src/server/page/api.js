// Requests to the server. The API key lives in its field alone, and is never stored.

import { byId } from "./dom.js";

/** The server could not be reached, or fell silent before the end of its answer. */
export class ConnectionError extends Error {}

async function request(path, body, signal) {
  const key = byId("key").value.trim();
  const headers = new Headers({ "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) });
  const options = { method: body ? "POST" : "GET", body: body && JSON.stringify(body), headers, signal };
  const response = await fetch(path, options).catch(() => {
    throw new ConnectionError("The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    byId("key-prompt").hidden = false;
    throw new Error(key ? "The server does not accept this API key." : "The server needs an API key.");
  }
  // A proxy's answer may not be JSON.
  const answer = await response.json().catch(() => null);
  throw new Error(answer?.error?.message ?? `The server answered with status ${response.status}.`);
}

export async function fetchModelNames() {
  const { data } = await (await request("v1/models")).json();
  return data.map((model) => model.id);
}

/** Such as "completion", "vision" and "embedding". */
export async function fetchCapabilities(model) {
  return (await (await request("api/show", { model })).json()).capabilities;
}

/** Yields the chunks of a chat completion. */
export async function* streamCompletion(fields, signal) {
  const body = { ...fields, stream: true, stream_options: { include_usage: true } };
  const response = await request("v1/chat/completions", body, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new ConnectionError("The connection ended before the reply did.");
    const events = (pending + value).split("\n\n");
    pending = events.pop();
    for (const event of events.filter((text) => text.startsWith("data: "))) {
      if (event === "data: [DONE]") return;
      const chunk = JSON.parse(event.slice("data: ".length));
      if (chunk.error) throw new Error(chunk.error.message);
      yield chunk;
    }
  }
}
