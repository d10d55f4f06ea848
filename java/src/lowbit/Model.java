package lowbit;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Weights, a tokenizer and a chat template. Thread-safe. Its memory goes once it and its sessions are closed. */
public final class Model implements AutoCloseable {
  /** As the program's flags of the same names. */
  public static final class Options {
    private String weights;
    private String head;
    private String activations;
    private String isa;
    private String chatTemplate;
    private int threads;
    private boolean noMtp;
    private final List<byte[]> loras = new ArrayList<>();

    public Options weights(String format) {
      weights = format;
      return this;
    }

    public Options head(String format) {
      head = format;
      return this;
    }

    public Options activations(String format) {
      activations = format;
      return this;
    }

    public Options isa(String name) {
      isa = name;
      return this;
    }

    /** Jinja source that replaces the model's own template. */
    public Options chatTemplate(String source) {
      chatTemplate = source;
      return this;
    }

    /** Leaves out the model's prediction layer, which only drafts tokens, and so saves its memory. */
    public Options noMtp(boolean leavesItOut) {
      noMtp = leavesItOut;
      return this;
    }

    /** Adds a LoRA adapter, as PATH or PATH:SCALE. The model's sessions apply all that are added. */
    public Options lora(String path) {
      loras.add(Native.cString(Objects.requireNonNull(path, "path")));
      return this;
    }

    /** For loading, and the default of the sessions. */
    public Options threads(int count) {
      threads = Native.count(count, "threads");
      return this;
    }
  }

  /** Valid between retain and release. */
  final long handle;
  private final List<String> notices;
  private int users = 1;
  private boolean isClosed;

  private Model(byte[] name, int descriptor, long offset, long length, Options options) {
    byte[][] choices = {Native.cString(options.weights), Native.cString(options.head),
        Native.cString(options.activations), Native.cString(options.isa)};
    byte[] chatTemplate = Native.cString(options.chatTemplate);
    handle = Native.loadModel(name, descriptor, offset, length, choices, chatTemplate, options.threads, options.noMtp,
        options.loras.toArray(new byte[0][]));
    notices = Native.lines(Native.takeModelNotices(handle));
  }

  /** Of the C library, such as "0.1.0". */
  public static String libraryVersion() {
    return Native.string(Native.version());
  }

  public static Model load(String path) {
    return load(path, new Options());
  }

  public static Model load(String path, Options options) {
    return new Model(Native.cString(Objects.requireNonNull(path, "path")), -1, 0, 0, options);
  }

  public static Model load(int descriptor, long offset, long length) {
    return load(descriptor, offset, length, new Options());
  }

  /** A packed or GGUF file inside another, as an AssetFileDescriptor gives it. That may be closed afterwards. */
  public static Model load(int descriptor, long offset, long length, Options options) {
    if (offset < 0 || length < 0) {
      throw new IllegalArgumentException("the offset and length must be known, and are " + offset + " and " + length);
    }
    return new Model(null, descriptor, offset, length, options);
  }

  /** The choices that loading made on the user's behalf, such as a lossy default. */
  public List<String> notices() {
    return notices;
  }

  public boolean hasChatTemplate() {
    retain();
    try {
      return Native.hasChatTemplate(handle);
    } finally {
      release();
    }
  }

  /** As `lowbit run --raw` feeds a text: special tokens in it are parsed. */
  public int[] tokenize(String text) {
    retain();
    try {
      return rawPrompt(text);
    } finally {
      release();
    }
  }

  public String detokenize(int[] tokens) {
    retain();
    try {
      return Native.string(Native.detokenize(handle, Objects.requireNonNull(tokens, "tokens")));
    } finally {
      release();
    }
  }

  /** The prompt that {@link Session#chat} would use. */
  public int[] applyTemplate(List<Message> messages, ReplyOptions options) {
    return applyTemplate(Message.toJson(messages), options);
  }

  /** The same from a JSON array of messages, in OpenAI's form. */
  public int[] applyTemplate(String messagesJson, ReplyOptions options) {
    retain();
    try {
      long request = Request.chatJson(messagesJson, options).create(this, 0);
      try {
        return Native.requestPrompt(request);
      } finally {
        Native.freeRequest(request);
      }
    } finally {
      release();
    }
  }

  public Session newSession() {
    return newSession(new Session.Options());
  }

  public Session newSession(Session.Options options) {
    retain();
    try {
      return new Session(this, options);
    } catch (RuntimeException | Error failure) {
      release();
      throw failure;
    }
  }

  /** Its open sessions keep working. */
  @Override
  public synchronized void close() {
    if (isClosed) return;
    isClosed = true;
    release();
  }

  int[] rawPrompt(String text) {
    return Native.tokenize(handle, text.getBytes(StandardCharsets.UTF_8), Native.ADD_AND_PARSE_SPECIAL);
  }

  synchronized void retain() {
    if (isClosed) throw new IllegalStateException("the model is closed");
    ++users;
  }

  synchronized void release() {
    if (--users == 0) Native.freeModel(handle);
  }
}
