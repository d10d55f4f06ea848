/**
 * In Node, the path of a GGUF file, a packed file or a Hugging Face folder. In a browser, a URL or a File, or a list of
 * them for a folder's files. What a URL gives is kept in the browser's storage, and the server is not asked again, so
 * give a new model a new URL.
 */
export type Source = string | URL | Blob | (string | URL | File)[];

export interface LoadOptions {
  /** These five are the program's flags of the same names. */
  weights?: string;
  head?: string;
  isa?: "portable" | "simd128" | "relaxed";
  kv?: string;
  speculation?: "auto" | "none" | "ngram" | "mtp";
  /** The most tokens in a sequence. */
  context?: number;
  /** A page that is not cross-origin isolated has one thread, whatever this says. */
  threads?: number;
  /** Tells of a choice made on your behalf, such as a lossy default. */
  onNotice?: (message: string) => void;
  /** The bytes of a download. `total` is 0 if the server does not say. */
  onProgress?: (done: number, total: number) => void;
}

export interface ModelInfo {
  family: string;
  isa: string;
  threads: number;
  vocabulary: number;
  weightBytes: number;
  canChat: boolean;
  /** The length of an embedder's vectors, and 0 for any other model. */
  embeddingSize: number;
}

/** A message in OpenAI's form. */
export interface Message {
  role: string;
  content: string | null;
  [member: string]: unknown;
}

/** Sampling options that are left out come from the model's files. */
export interface ReplyOptions {
  temperature?: number;
  topK?: number;
  topP?: number;
  minP?: number;
  repeatPenalty?: number;
  seed?: number;
  maxTokens?: number;
  stop?: string | string[];
  ignoreStopTokens?: boolean;
  /** A JSON Schema that the content must meet. */
  schema?: object;
  signal?: AbortSignal;
  onNotice?: (message: string) => void;
}

export interface ChatOptions extends ReplyOptions {
  /** In OpenAI's form. The calls are in the reply's `message`. */
  tools?: object[];
  think?: boolean;
  onReasoning?: (piece: string) => void;
}

export interface Reply {
  content: string;
  reasoning: string;
  /** For the next request's messages. */
  message: Message;
  tokens: Int32Array;
  finish: "stop_token" | "stop_string" | "max_tokens" | "context_full" | "cancelled";
  promptTokens: number;
  /** Those of the prompt that the KV cache held. */
  reusedTokens: number;
  prefillSeconds: number;
  decodeSeconds: number;
}

/** Yields the content as it is written. Leaving the loop early cancels the reply. */
export interface ReplyStream extends AsyncIterable<string> {
  readonly reply: Promise<Reply>;
  /** It takes effect at the next piece of text, and so not during the prefill. */
  cancel(): void;
}

/** A model with its own worker, threads and KV cache. It answers calls in turn. */
export class Model {
  private constructor();
  static load(source: Source, options?: LoadOptions): Promise<Model>;

  readonly info: ModelInfo;

  chat(messages: string | Message[], options?: ChatOptions): ReplyStream;
  /** Continues a raw text, or tokens. */
  complete(prompt: string | Int32Array | number[], options?: ReplyOptions): ReplyStream;
  embed(texts: string[], options?: { promptName?: string; truncate?: boolean }): Promise<Float32Array[]>;
  tokenize(text: string): Promise<Int32Array>;
  /** What follows each of the last `rows` tokens, as [rows, vocabulary]. */
  logits(tokens: Int32Array | number[], rows?: number): Promise<Float32Array>;
  /** Frees the model's memory. Calls that are under way fail. */
  close(): void;
}

/** Checks this engine's kernels against the portable ones, and a built-in model's hash. */
export function selftest(options?: { threads?: number }): Promise<{ passed: number; failures: string[]; isas: string[] }>;

/** Removes the downloaded models from the browser's storage. */
export function clearStorage(): Promise<void>;
