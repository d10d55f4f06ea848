package lowbit;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** What jni/lowbit_jni.cpp implements and calls back. Text crosses as arrays of UTF-8. */
final class Native {
  // As in lowbit.h.
  static final int BAD_ARGUMENT = 1;
  static final int BUSY = 3;
  static final int ADD_AND_PARSE_SPECIAL = 3;
  static final int READING_HEADROOM = 2;
  static final int READING_THERMAL_STATUS = 3;

  // The flags of createRequest.
  static final int IGNORE_STOP_TOKENS = 1;
  static final int CONTINUES_TEXT = 2;
  static final int STRICT_SCHEMA = 4;
  static final int UNLISTED_PROPERTIES = 8;
  static final int SINGLE_TOOL_CALL = 16;

  static {
    System.loadLibrary("lowbit_jni");
  }

  private Native() {}

  static final class Receiver {
    private final ReplyListener listener;
    final Reply[] replies;

    Receiver(int requests, ReplyListener listener) {
      this.listener = listener;
      replies = new Reply[requests];
    }

    void onEvent(int request, int kind, byte[] text, int callIndex, byte[] callId, byte[] callName) {
      if (listener == null) return;
      listener.onEvent(
          new Event(request, Event.Kind.values()[kind], string(text), callIndex, string(callId), string(callName)));
    }

    /** `calls` has each call's id, name and arguments, with a zero after each. */
    void onReply(int request, byte[] text, byte[] content, byte[] reasoning, byte[] calls, int[] tokens, int finish,
        int promptTokens, int reusedTokens, long seed, double prefillSeconds, double decodeSeconds) {
      String[] parts = string(calls).split("\0", -1);
      List<ToolCall> toolCalls = new ArrayList<>();
      for (int at = 0; at + 2 < parts.length; at += 3) {
        toolCalls.add(new ToolCall(parts[at], parts[at + 1], parts[at + 2]));
      }
      replies[request] = new Reply(string(text), Message.assistant(string(content), string(reasoning), toolCalls),
          tokens, Reply.Finish.values()[finish], promptTokens, reusedTokens, seed, prefillSeconds, decodeSeconds);
    }
  }

  static void fail(int status, byte[] message) {
    if (status == BAD_ARGUMENT) throw new IllegalArgumentException(string(message));
    if (status == BUSY) throw new IllegalStateException(string(message));
    throw new LowbitException(status, string(message));
  }

  static String string(byte[] utf8) {
    return new String(utf8, StandardCharsets.UTF_8);
  }

  static List<String> lines(byte[] utf8) {
    if (utf8.length == 0) return Collections.emptyList();
    return Collections.unmodifiableList(Arrays.asList(string(utf8).split("\n")));
  }

  /** For a text that C takes as far as its first zero. Null stays null. */
  static byte[] cString(String text) {
    if (text == null) return null;
    if (text.indexOf('\0') >= 0) throw new IllegalArgumentException("a name, stop string or JSON text holds U+0000");
    return text.getBytes(StandardCharsets.UTF_8);
  }

  static int count(int value, String name) {
    if (value < 0) throw new IllegalArgumentException(name + " is " + value + ", and cannot be negative");
    return value;
  }

  static native byte[] version();

  static native long createCancel();
  static native void requestCancel(long cancel);
  static native void freeCancel(long cancel);

  static native long loadModel(
      byte[] name, int descriptor, long offset, long length, byte[][] choices, byte[] chatTemplate, int threads,
      boolean noMtp, byte[][] loras);
  static native byte[] takeModelNotices(long model);
  static native void freeModel(long model);
  static native boolean hasChatTemplate(long model);
  static native int[] tokenize(long model, byte[] text, int flags);
  static native byte[] detokenize(long model, int[] tokens);

  static native long createRequest(long model, long session, byte[] messages, int[] prompt, double[] sampling,
      long seed, int maxTokens, byte[][] stops, int[] biasedTokens, float[] biases, byte[] schema, int flags, int think,
      byte[] effort, byte[] tools, int toolChoice, byte[][] allowedTools);
  static native void freeRequest(long request);
  static native int[] requestPrompt(long request);

  static native long createSession(
      long model, int context, int batch, int threads, byte[] kv, byte[] speculation, long draftModel);
  static native byte[] takeSessionNotices(long session);
  static native void freeSession(long session);
  static native void respond(long session, long request, long cancel, Receiver receiver);
  static native void respondBatch(long session, long[] requests, int parallel, long cancel, Receiver receiver);
  /** The results side by side. With a query they are scores, and else vectors. */
  static native float[] embed(long model, long session, byte[] query, byte[][] texts, byte[] promptName, int dimensions,
      boolean truncate, long cancel);
  static native int[] sessionTokens(long session);
  static native void trim(long session);
  static native void save(long session, byte[] path);
  static native void restore(long session, byte[] path);
  static native void pace(long session, double tokensPerSecond, double headroom);
  static native void report(long session, int reading, double value);
}
