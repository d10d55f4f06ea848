"use strict";

// Text from the model, the server or the user enters the page through textContent and append alone.

const byId = (id) => document.getElementById(id);
let messages = [];
let running = null; // The AbortController of the reply that is coming.

function add(parent, tag, className, text = "") {
  const element = Object.assign(document.createElement(tag), { className, textContent: text });
  parent.append(element);
  return element;
}

function showError(text) {
  Object.assign(byId("error"), { textContent: text, hidden: !text });
}

async function request(path, options = {}) {
  const key = byId("key").value;
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers });
  if (response.status === 401) byId("key").hidden = false;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function* chunksOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const { done, value } = await reader.read();
    if (done) throw new Error("the connection ended before the reply did");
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

class ReplyView {
  constructor() {
    this.element = add(byId("log"), "div", "assistant");
    this.thinking = Object.assign(add(this.element, "details", "thinking"), { hidden: true });
    add(this.thinking, "summary", "", "Thinking");
    this.reasoning = add(this.thinking, "div", "reasoning");
    this.content = add(this.element, "div", "content");
    this.speed = add(this.element, "div", "speed", "Reading\u2026");
    this.sentAt = performance.now();
    this.firstAt = null;
    this.tokens = 0;
  }

  take({ choices, usage }) {
    const log = byId("log");
    const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    const { content = "", reasoning_content: reasoning = "" } = choices[0]?.delta ?? {};
    this.content.append(content);
    this.reasoning.append(reasoning);
    if (reasoning) this.thinking.hidden = false;
    // Until the true count comes, a chunk of text stands for a token.
    this.tokens = usage?.completion_tokens ?? this.tokens + (content || reasoning ? 1 : 0);
    this.showSpeed(usage);
    if (follows) log.scrollTop = log.scrollHeight;
  }

  showSpeed(usage) {
    const now = performance.now();
    this.firstAt ??= now;
    const facts = [`${this.tokens} tokens`, `first after ${((this.firstAt - this.sentAt) / 1000).toFixed(2)} s`];
    if (this.tokens > 1 && now > this.firstAt) {
      facts.unshift(`${((1000 * (this.tokens - 1)) / (now - this.firstAt)).toFixed(1)} tokens/s`);
    }
    if (usage) facts.push(`prompt ${usage.prompt_tokens}, ${usage.prompt_tokens_details.cached_tokens} cached`);
    this.speed.textContent = facts.join(" \u00b7 ");
  }
}

function setRunning(controller) {
  running = controller;
  byId("send").hidden = byId("clear").disabled = Boolean(running);
  byId("stop").hidden = !running;
}

async function send(text) {
  const asked = [...messages, { role: "user", content: text }];
  const question = add(byId("log"), "div", "user", text);
  const view = new ReplyView();
  view.element.scrollIntoView();
  showError("");
  setRunning(new AbortController());
  try {
    const model = byId("model").textContent;
    const body = JSON.stringify({ model, messages: asked, stream: true, stream_options: { include_usage: true } });
    const response = await request("v1/chat/completions", { method: "POST", body, signal: running.signal });
    for await (const chunk of chunksOf(response)) view.take(chunk);
  } catch (error) {
    if (error.name !== "AbortError") showError(error.message);
  }
  setRunning(null);
  if (view.firstAt === null) {
    // Nothing came, so the message goes back to be sent again.
    question.remove();
    view.element.remove();
    byId("message").value ||= text;
  } else {
    messages = [...asked, { role: "assistant", content: view.content.textContent }];
  }
}

async function showModel() {
  try {
    byId("model").textContent = (await (await request("v1/models")).json()).data[0].id;
    showError("");
  } catch (error) {
    showError(error.message);
  }
}

byId("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const text = byId("message").value;
  if (running || !text.trim()) return;
  byId("message").value = "";
  send(text);
});
byId("message").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId("form").requestSubmit();
});
byId("stop").addEventListener("click", () => running?.abort());
byId("clear").addEventListener("click", () => {
  messages = [];
  byId("log").replaceChildren();
  showError("");
});
byId("key").addEventListener("change", showModel);
showModel();
