// Runs the engine off the main thread. It takes {id, method, args}, and answers with {id, kind, text} for each event
// and then with {id, result} or {id, error, isFatal}.

const isNode = typeof process === "object" && process.versions?.node !== undefined;
const port = isNode ? (await import(/* webpackIgnore: true */ "node:worker_threads")).parentPort : self;

// A module of one function, whose body is three v128 constants and f32x4.relaxed_madd.
function hasRelaxedSimd() {
  const zeros = [0xfd, 0x0c, ...new Array(16).fill(0)];
  const body = [0, ...zeros, ...zeros, ...zeros, 0xfd, 0x85, 0x02, 0x0b];
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
  const [types, functions] = [[1, 5, 1, 0x60, 0, 1, 0x7b], [3, 2, 1, 0]];
  return WebAssembly.validate(new Uint8Array([...header, ...types, ...functions, 10, body.length + 2, 1, body.length, ...body]));
}

async function startEngine(threads) {
  const name = `./engine-${hasRelaxedSimd() ? "relaxed" : "plain"}${threads > 1 ? "-threads" : ""}.mjs`;
  const { default: create } = await import(/* webpackIgnore: true */ name);
  // Loading has threads of its own, which may not all be back in the pool when the session starts its own.
  return create({ workerCount: 2 * (threads - 1) });
}

/** Returns the model's path in the engine's file system. `source` is a path in Node, or else a list of {name, data}. */
async function mount({ FS }, source) {
  FS.mkdir("/model");
  if (typeof source !== "string") {
    FS.mount(FS.filesystems.WORKERFS, { blobs: source }, "/model");
    const isFolder = source.some(({ name }) => name === "config.json");
    return isFolder ? "/model" : `/model/${source[0].name}`;
  }
  // The files in Hugging Face's cache are links that lead out of their folder, so the whole disk is mounted.
  const paths = await import(/* webpackIgnore: true */ "node:path");
  const { root } = paths.parse(paths.resolve(source));
  const mounted = (path) => ["/model", ...path.slice(root.length).split(paths.sep)].join("/");
  const { NODEFS } = FS.filesystems;
  const { readlink } = NODEFS.node_ops;
  NODEFS.node_ops.readlink = (link) => {
    const target = readlink(link);
    return paths.isAbsolute(target) ? mounted(target) : target;
  };
  FS.mount(NODEFS, { root }, "/model");
  return mounted(paths.resolve(source));
}

/** A busy worker gets no messages. It polls shared memory, or else a blob's URL that the page revokes. */
function isCancelled(token) {
  if (typeof token !== "string") return Atomics.load(token, 0) !== 0;
  try {
    const request = new XMLHttpRequest();
    request.open("GET", token, false);
    request.send();
    return false;
  } catch {
    return true;
  }
}

let model;

const methods = {
  async load(emit, source, options) {
    const engine = await startEngine(options.threads);
    model = new engine.Model(await mount(engine, source), options, emit);
    return model.info();
  },
  respond(emit, options, token) {
    if (options.prompt !== undefined) options.tokens = model.tokenize(options.prompt);
    return model.respond(options, (kind, text) => {
      if (kind === "poll") return isCancelled(token);
      emit(kind, text);
      return false;
    });
  },
  tokenize: (_, text) => model.tokenize(text),
  embed: (_, texts, options) => model.embed(texts, options),
  logits: (_, tokens, rows) => model.logits(tokens, rows),
  selftest: async (_, threads) => (await startEngine(threads)).selftest(threads),
};

async function answer({ id, method, args }) {
  try {
    const result = await methods[method]((kind, text) => port.postMessage({ id, kind, text }), ...args);
    port.postMessage({ id, result });
  } catch (error) {
    // After a trap, or an exception that C++ did not catch, the engine's memory cannot be trusted.
    const isFatal = error instanceof WebAssembly.RuntimeError || !(error instanceof Error);
    const message = isFatal ? `the engine failed, perhaps for lack of memory: ${error}` : error.message;
    port.postMessage({ id, error: message.replaceAll(/(?<=^|\s)\/model\//g, isNode ? "/" : ""), isFatal });
  }
}

if (isNode) port.on("message", answer);
else port.addEventListener("message", ({ data }) => answer(data));
// A browser drops the messages that come before the listener is there.
port.postMessage({ id: 0, result: "ready" });
