// Asks the server for a reply, and fills a message with it.

import { ConnectionError, streamCompletion } from "./api.js";
import { chosenModel } from "./models.js";
import { samplingFields, systemPrompt } from "./settings.js";

/**
 * `ending` is null until the reply ends, and then "complete", "length", "stopped", "closed", "broken" or "failed". The
 * last two come with an `error`.
 */
export function emptyReply() {
  return { role: "assistant", content: "", reasoning: "", model: "", speed: "", ending: null, error: "" };
}

function requestMessage({ role, content, pictures = [] }) {
  if (pictures.length === 0) return { role, content };
  const parts = pictures.map((url) => ({ type: "image_url", image_url: { url } }));
  return { role, content: content ? [...parts, { type: "text", text: content }] : parts };
}

function requestMessages(history) {
  const system = systemPrompt() ? [{ role: "system", content: systemPrompt() }] : [];
  return [...system, ...history.filter(({ role, content }) => role === "user" || content).map(requestMessage)];
}

class Speedometer {
  #sentAt = performance.now();
  #firstAt = null;
  #tokens = 0;

  /** The line that describes the speed so far. Until `usage` gives the true count, a chunk of text is a token. */
  measure(hasText, usage) {
    const now = performance.now();
    this.#firstAt ??= now;
    this.#tokens = usage?.completion_tokens ?? this.#tokens + (hasText ? 1 : 0);
    const facts = [`${this.#tokens} tokens`, `first after ${((this.#firstAt - this.#sentAt) / 1000).toFixed(2)} s`];
    if (this.#tokens > 1 && now > this.#firstAt) {
      facts.unshift(`${((1000 * (this.#tokens - 1)) / (now - this.#firstAt)).toFixed(1)} tokens/s`);
    }
    if (usage) facts.push(`prompt ${usage.prompt_tokens}, ${usage.prompt_tokens_details.cached_tokens} cached`);
    return facts.join(" \u00b7 ");
  }
}

/** Calls `onProgress` whenever `reply` has grown. If `signal` aborts, its reason is the ending. It never rejects. */
export async function receiveReply(reply, history, signal, onProgress) {
  let ending = null;
  try {
    reply.model = await chosenModel();
    const fields = { model: reply.model, messages: requestMessages(history), ...samplingFields() };
    const speedometer = new Speedometer();
    for await (const { choices, usage } of streamCompletion(fields, signal)) {
      const { delta, finish_reason: finishReason } = choices[0] ?? {};
      reply.content += delta?.content ?? "";
      reply.reasoning += delta?.reasoning_content ?? "";
      reply.speed = speedometer.measure(delta?.content || delta?.reasoning_content, usage);
      if (finishReason) ending = finishReason === "length" ? "length" : "complete";
      onProgress();
    }
  } catch (error) {
    if (signal.aborted) ending ??= signal.reason;
    if (!ending) reply.error = error.message;
    ending ??= error instanceof ConnectionError ? "broken" : "failed";
  }
  reply.ending = ending ?? "complete";
}
