package lowbit;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/**
 * Threads and a KV cache for one conversation. Each call takes the whole conversation, and computes only what is new.
 * It serves one call at a time, but {@link #cancel}, {@link #trimMemory}, the thermal readings and {@link #close} may
 * come from any thread at any time, and do nothing once it is closed.
 */
public final class Session implements AutoCloseable {
  public static final class Options {
    private int context;
    private int batch;
    private int threads;
    private String kv;
    private String speculation;
    private Model draftModel;

    /** The most tokens in a conversation. */
    public Options context(int tokens) {
      context = Native.count(tokens, "context");
      return this;
    }

    /** The most tokens computed at once. A smaller batch takes less memory, and is cancelled sooner. */
    public Options batch(int tokens) {
      batch = Native.count(tokens, "batch");
      return this;
    }

    public Options threads(int count) {
      threads = Native.count(count, "threads");
      return this;
    }

    /** The format of the cache, such as "q8_0". */
    public Options kv(String format) {
      kv = format;
      return this;
    }

    /** "auto", the default, or "none", "ngram", "mtp" or "draft". It changes only the speed. */
    public Options speculation(String kind) {
      speculation = kind;
      return this;
    }

    /** A smaller model with the same vocabulary, to draft with. It may be closed once the session exists. */
    public Options draftModel(Model model) {
      draftModel = model;
      return this;
    }
  }

  /** Not Supplier, which Android lacks before API level 24. */
  private interface Call<Result> {
    Result run();
  }

  private interface Responder {
    void respond(long[] requests, Native.Receiver receiver);
  }

  private final Model model;
  private final long handle;
  private final Object lock = new Object();
  /** The native cancel of the running call; 0 between calls. */
  private long running;
  private boolean wantsTrim;
  private boolean isClosed;

  /** Takes over one use of the model. */
  Session(Model model, Options options) {
    this.model = model;
    Model draft = options.draftModel;
    if (draft != null) draft.retain();
    try {
      handle = Native.createSession(model.handle, options.context, options.batch, options.threads,
          Native.cString(options.kv), Native.cString(options.speculation), draft != null ? draft.handle : 0);
    } finally {
      if (draft != null) draft.release();
    }
  }

  /** Replies to messages, through the model's chat template. The listener may be null. */
  public Reply chat(List<Message> messages, ReplyOptions options, TextListener listener) {
    return respond(Request.chat(messages, options), textOnly(listener));
  }

  /** Continues a text, in which special tokens are parsed. */
  public Reply complete(String text, ReplyOptions options, TextListener listener) {
    return respond(Request.complete(text, options), textOnly(listener));
  }

  /** Replies to a prompt from {@link Model#applyTemplate}. */
  public Reply generate(int[] prompt, ReplyOptions options, TextListener listener) {
    return respond(Request.generate(prompt, options), textOnly(listener));
  }

  /** Answers any request. The listener, which may be null, also gets reasoning, content and calls as they come. */
  public Reply respond(Request request, ReplyListener listener) {
    return answer(Collections.singletonList(request), listener,
        (requests, receiver) -> Native.respond(handle, requests[0], running, receiver)).get(0);
  }

  /** Answers requests in shared steps, 16 at a time. Each reply is what it would be alone with the same seed. */
  public List<Reply> batch(List<Request> requests, ReplyListener listener) {
    return batch(requests, 0, listener);
  }

  /** The same, `parallel` at a time. */
  public List<Reply> batch(List<Request> requests, int parallel, ReplyListener listener) {
    Native.count(parallel, "parallel");
    return answer(new ArrayList<>(requests), listener,
        (handles, receiver) -> Native.respondBatch(handle, handles, parallel, running, receiver));
  }

  /** A vector for each text, from an embedder. */
  public float[][] embed(List<String> texts, EmbedOptions options) {
    float[] all = results(null, texts, options);
    float[][] vectors = new float[texts.size()][];
    for (int index = 0; index < vectors.length; ++index) {
      int size = all.length / vectors.length;
      vectors[index] = Arrays.copyOfRange(all, index * size, (index + 1) * size);
    }
    return vectors;
  }

  /** A score for each document, in their order, from a reranker. A higher one is a better answer to the query. */
  public float[] rerank(String query, List<String> documents, EmbedOptions options) {
    return results(Native.cString(Objects.requireNonNull(query, "query")), documents, options);
  }

  /** Ends the running reply, if any. A {@link Cancellation} also reaches one that has not begun. */
  public void cancel() {
    synchronized (lock) {
      if (running != 0) Native.requestCancel(running);
    }
  }

  /** Gives the cache and the threads back to the system, after the running call if there is one. */
  public void trimMemory() {
    synchronized (lock) {
      if (isClosed) return;
      wantsTrim = running != 0;
      if (!wantsTrim) Native.trim(handle);
    }
  }

  /** One of PowerManager's THERMAL_STATUS_ values. From MODERATE on, replies slow down. */
  public void setThermalStatus(int status) {
    report(Native.READING_THERMAL_STATUS, status);
  }

  /** What PowerManager.getThermalHeadroom gives. A NaN is ignored. */
  public void setThermalHeadroom(float headroom) {
    report(Native.READING_HEADROOM, headroom);
  }

  /** 0 is no limit on the rate, and the default limit of 0.9 on headroom. */
  public void pace(double tokensPerSecond, double headroom) {
    alone(() -> {
      Native.pace(handle, tokensPerSecond, headroom);
      return null;
    });
  }

  /** The latest prompt and its reply. */
  public int[] tokens() {
    return alone(() -> Native.sessionTokens(handle));
  }

  /** Writes the tokens and the cache. The file appears whole or not at all. */
  public void save(String path) {
    alone(() -> {
      Native.save(handle, Native.cString(Objects.requireNonNull(path, "path")));
      return null;
    });
  }

  /** A damaged file, or one of another model, is a LowbitException and leaves the session as it was. */
  public void restore(String path) {
    alone(() -> {
      Native.restore(handle, Native.cString(Objects.requireNonNull(path, "path")));
      return null;
    });
  }

  /** The choices made on the user's behalf since this was last called. */
  public List<String> takeNotices() {
    return alone(() -> Native.lines(Native.takeSessionNotices(handle)));
  }

  /** Does not wait: a running reply is cancelled, and the memory goes when its call returns. */
  @Override
  public void close() {
    synchronized (lock) {
      if (isClosed) return;
      isClosed = true;
      if (running != 0) {
        Native.requestCancel(running);
      } else {
        free();
      }
    }
  }

  private float[] results(byte[] query, List<String> texts, EmbedOptions options) {
    byte[][] given = new byte[texts.size()][];
    int index = 0;
    for (String text : texts) given[index++] = Native.cString(Objects.requireNonNull(text, "text"));
    return alone(() -> Native.embed(model.handle, handle, query, given, Native.cString(options.promptName),
        options.dimensions, options.truncate, running));
  }

  private static ReplyListener textOnly(TextListener listener) {
    if (listener == null) return null;
    return event -> {
      if (event.kind == Event.Kind.TEXT) listener.onText(event.text);
    };
  }

  private List<Reply> answer(List<Request> requests, ReplyListener listener, Responder responder) {
    return alone(() -> {
      long[] handles = new long[requests.size()];
      List<Cancellation> attached = new ArrayList<>();
      Native.Receiver receiver = new Native.Receiver(handles.length, listener);
      try {
        for (int index = 0; index < handles.length; ++index) {
          Request request = Objects.requireNonNull(requests.get(index), "request");
          handles[index] = request.create(model, handle);
          Cancellation cancellation = request.options.cancellation;
          if (cancellation == null) continue;
          attached.add(cancellation);
          cancellation.attach(running);
        }
        responder.respond(handles, receiver);
      } finally {
        for (Cancellation cancellation : attached) cancellation.detach(running);
        for (long request : handles) Native.freeRequest(request);
      }
      return Collections.unmodifiableList(Arrays.asList(receiver.replies));
    });
  }

  private void report(int reading, double value) {
    synchronized (lock) {
      if (!isClosed) Native.report(handle, reading, value);
    }
  }

  private <Result> Result alone(Call<Result> call) {
    synchronized (lock) {
      if (isClosed) throw new IllegalStateException("the session is closed");
      if (running != 0) throw new IllegalStateException("another call is using the session");
      running = Native.createCancel();
    }
    try {
      return call.run();
    } finally {
      synchronized (lock) {
        Native.freeCancel(running);
        running = 0;
        if (isClosed) {
          free();
        } else if (wantsTrim) {
          trimMemory();
        }
      }
    }
  }

  private void free() {
    Native.freeSession(handle);
    model.release();
  }
}
