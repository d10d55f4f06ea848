package lowbit;

import java.util.List;
import java.util.Map;
import java.util.Objects;

/** A prompt and its options, for {@link Session#respond} or {@link Session#batch}, which read the options. */
public final class Request {
  // One of these three is not null.
  private final String messagesJson;
  private final String text;
  private final int[] prompt;
  final ReplyOptions options;

  private Request(String messagesJson, String text, int[] prompt, ReplyOptions options) {
    this.messagesJson = messagesJson;
    this.text = text;
    this.prompt = prompt;
    this.options = Objects.requireNonNull(options, "options");
  }

  /** As {@link Session#chat}. */
  public static Request chat(List<Message> messages, ReplyOptions options) {
    return chatJson(Message.toJson(messages), options);
  }

  /** The same from a JSON array of messages, in OpenAI's form. */
  public static Request chatJson(String messagesJson, ReplyOptions options) {
    return new Request(Objects.requireNonNull(messagesJson, "messagesJson"), null, null, options);
  }

  /** As {@link Session#complete}. */
  public static Request complete(String text, ReplyOptions options) {
    return new Request(null, Objects.requireNonNull(text, "text"), null, options);
  }

  /** As {@link Session#generate}. */
  public static Request generate(int[] prompt, ReplyOptions options) {
    return new Request(null, null, Objects.requireNonNull(prompt, "prompt").clone(), options);
  }

  /** A native request, for the caller to free. Its notices go to the native session, unless that is 0. */
  long create(Model model, long session) {
    int[] biasedTokens = new int[options.biases.size()];
    float[] biases = new float[biasedTokens.length];
    int count = 0;
    for (Map.Entry<Integer, Float> bias : options.biases.entrySet()) {
      biasedTokens[count] = bias.getKey();
      biases[count++] = bias.getValue();
    }
    // The same options may serve applyTemplate and then generate, so those for a chat do not count for tokens.
    ReplyOptions chat = messagesJson != null ? options : new ReplyOptions();
    int flags = (options.ignoreStopTokens ? Native.IGNORE_STOP_TOKENS : 0)
        | (text != null || options.continueFinalMessage ? Native.CONTINUES_TEXT : 0)
        | (options.strictSchema ? Native.STRICT_SCHEMA : 0)
        | (options.unlistedProperties ? Native.UNLISTED_PROPERTIES : 0)
        | (chat.parallelToolCalls ? 0 : Native.SINGLE_TOOL_CALL);
    int think = chat.think == null ? 0 : chat.think ? 1 : 2;
    return Native.createRequest(model.handle, session, Native.cString(messagesJson),
        text != null ? model.rawPrompt(text) : prompt, options.sampling, options.seed, options.maxTokens,
        options.stops.toArray(new byte[0][]), biasedTokens, biases, Native.cString(options.schemaJson), flags, think,
        Native.cString(chat.reasoningEffort), Native.cString(chat.toolsJson), chat.toolChoice.ordinal(),
        chat.allowedTools.toArray(new byte[0][]));
  }
}
