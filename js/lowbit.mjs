// lowbit for browsers and Node. lowbit.d.mts describes it.
import { fetchStored, forget } from "./storage.mjs";

export { clearStorage } from "./storage.mjs";

const isNode = typeof process === "object" && process.versions?.node !== undefined;
const sharesMemory = isNode || globalThis.crossOriginIsolated === true;

/** Logical CPUs are all that a browser tells. Above four, half of them are likely to be siblings or slow cores. */
async function threadCount(wanted) {
  if (wanted !== undefined && !(Number.isInteger(wanted) && wanted >= 1 && wanted <= 64)) {
    throw new RangeError("threads must be a whole number from 1 to 64");
  }
  if (!sharesMemory) return 1;
  const cpus = isNode ? (await import(/* webpackIgnore: true */ "node:os")).availableParallelism() : navigator.hardwareConcurrency;
  return wanted ?? Math.min(cpus, Math.max(4, cpus >> 1), 16);
}

/** C++ would wrap a negative number around, and round a fraction. */
function checkCounts(counts) {
  for (const [name, count] of Object.entries(counts)) {
    if (count === undefined || (Number.isInteger(count) && count >= 0 && count < 2 ** 31)) continue;
    throw new RangeError(`${name} must be a whole number that is not negative, and is ${count}`);
  }
}

/** The worker that holds one engine. It answers calls in turn. */
class Engine {
  #worker;
  #calls = new Map();
  #nextId = 0;
  #failure;

  static async start() {
    const engine = new Engine();
    if (isNode) {
      const threads = await import(/* webpackIgnore: true */ "node:worker_threads");
      // A worker cannot take the flags that only make sense for a main script, such as --input-type.
      engine.#worker = new threads.Worker(new URL("./worker.mjs", import.meta.url), { execArgv: [] });
      engine.#worker.on("message", (message) => engine.#receive(message)).on("error", (error) => engine.close(error));
    } else {
      engine.#worker = new Worker(new URL("./worker.mjs", import.meta.url), { type: "module" });
      engine.#worker.onmessage = ({ data }) => engine.#receive(data);
      engine.#worker.onerror = ({ message }) => engine.close(new Error(message ?? "cannot load worker.mjs"));
    }
    await engine.#expect();
    return engine;
  }

  async call(method, args, onEvent) {
    if (this.#failure) throw this.#failure;
    this.#worker.postMessage({ id: this.#nextId, method, args });
    return this.#expect(onEvent);
  }

  close(failure = new Error("the model is closed")) {
    this.#failure ??= failure;
    for (const { reject } of this.#calls.values()) reject(failure);
    this.#calls.clear();
    this.#worker.terminate();
  }

  #expect(onEvent) {
    this.#worker.ref?.();
    return new Promise((resolve, reject) => this.#calls.set(this.#nextId++, { resolve, reject, onEvent }));
  }

  #receive({ id, kind, text, result, error, isFatal }) {
    if (isFatal) return this.close(new Error(error));
    const call = this.#calls.get(id);
    if (kind !== undefined) return call?.onEvent?.(kind, text);
    this.#calls.delete(id);
    // An idle model does not keep Node running.
    if (this.#calls.size === 0) this.#worker.unref?.();
    if (error === undefined) call?.resolve(result);
    else call?.reject(new Error(error));
  }
}

/** What tells a busy worker to stop: shared memory, or else a blob's URL, which works until it is revoked. */
function cancellation() {
  if (sharesMemory) {
    const token = new Int32Array(new SharedArrayBuffer(4));
    return { token, cancel: () => Atomics.store(token, 0, 1) };
  }
  const token = URL.createObjectURL(new Blob([]));
  return { token, cancel: () => URL.revokeObjectURL(token) };
}

class ReplyStream {
  #pieces = [];
  #wake = () => {};
  #hasEnded = false;

  constructor(engine, { signal, onNotice, onReasoning, ...options }) {
    checkCounts({ maxTokens: options.maxTokens, topK: options.topK });
    const { token, cancel } = cancellation();
    this.cancel = cancel;
    if (signal?.aborted) cancel();
    signal?.addEventListener("abort", cancel);
    const onEvent = (kind, text) => {
      if (kind === "content") this.#pieces.push(text);
      else (kind === "reasoning" ? onReasoning : onNotice)?.(text);
      this.#wake();
    };
    const json = { schema: JSON.stringify(options.schema), tools: JSON.stringify(options.tools) };
    this.reply = engine.call("respond", [{ ...options, ...json, stop: [options.stop ?? []].flat() }, token], onEvent);
    const end = () => {
      signal?.removeEventListener("abort", cancel);
      cancel();
      this.#hasEnded = true;
      this.#wake();
    };
    this.reply.then(end, end);
  }

  async *[Symbol.asyncIterator]() {
    try {
      while (this.#pieces.length > 0 || !this.#hasEnded) {
        if (this.#pieces.length > 0) yield this.#pieces.shift();
        else await new Promise((resolve) => (this.#wake = resolve));
      }
      await this.reply;
    } finally {
      this.cancel();
    }
  }
}

/** A model's files as the worker mounts them, each named by its path from the folder that holds them all. */
async function filesOf(source, listeners) {
  const files = [];
  for (const file of [source].flat()) {
    if (file instanceof Blob) {
      files.push({ path: file.webkitRelativePath || file.name || "model", data: file });
    } else {
      const url = new URL(file, location.href);
      files.push({ path: decodeURIComponent(url.pathname), url: url.href, ...(await fetchStored(url, listeners)) });
    }
  }
  let folder = files[0].path.replace(/[^/]*$/, "");
  while (!files.every(({ path }) => path.startsWith(folder))) folder = folder.replace(/[^/]*\/$/, "");
  if (new Set(files.map(({ path }) => path)).size < files.length) throw new Error("two of the model's files have one name");
  return files.map(({ path, ...file }) => ({ name: path.slice(folder.length), ...file }));
}

export class Model {
  #engine;

  static async load(source, { onNotice, onProgress, ...options } = {}) {
    if (isNode && typeof source !== "string") throw new TypeError("in Node, give the path of a model's file or folder");
    checkCounts({ context: options.context });
    const threads = await threadCount(options.threads);
    const files = isNode ? source : await filesOf(source, { onProgress, onNotice });
    const model = new Model();
    model.#engine = await Engine.start();
    try {
      const info = await model.#engine.call("load", [files, { ...options, threads }], (_, text) => onNotice?.(text));
      model.info = { ...info, threads };
    } catch (error) {
      model.close();
      // A server may answer a wrong URL with a page, which must not be taken for the model ever after.
      if (!isNode) await Promise.all(files.filter(({ isNew }) => isNew).map(({ url }) => forget(url)));
      throw error;
    }
    return model;
  }

  chat(messages, options = {}) {
    const list = typeof messages === "string" ? [{ role: "user", content: messages }] : messages;
    return new ReplyStream(this.#engine, { ...options, messages: JSON.stringify(list) });
  }

  complete(prompt, options = {}) {
    return new ReplyStream(this.#engine, { ...options, [typeof prompt === "string" ? "prompt" : "tokens"]: prompt });
  }

  async embed(texts, options = {}) {
    // The library takes each text up to its first zero.
    if (texts.some((text) => text.includes("\0"))) throw new TypeError("a text to embed cannot hold a zero character");
    const size = this.info.embeddingSize;
    const vectors = await this.#engine.call("embed", [texts, options]);
    return texts.map((_, index) => vectors.slice(index * size, (index + 1) * size));
  }

  tokenize(text) {
    return this.#engine.call("tokenize", [text]);
  }

  async logits(tokens, rows = 1) {
    checkCounts({ rows });
    return this.#engine.call("logits", [tokens, rows]);
  }

  close() {
    this.#engine.close();
  }
}

export async function selftest({ threads } = {}) {
  const count = await threadCount(threads);
  const engine = await Engine.start();
  try {
    return await engine.call("selftest", [count]);
  } finally {
    engine.close();
  }
}
