package lowbit;

import java.util.List;

/** What a session generated. */
public final class Reply {
  /** In the order of lowbit.h. */
  public enum Finish { STOP_TOKEN, STOP_STRING, MAX_TOKENS, CONTEXT_FULL, CANCELLED }

  /** As the model wrote it, with the markers of reasoning and calls. */
  public final String text;
  /** To append to the conversation. If the reply continues a message, it is the whole of that, and replaces it. */
  public final Message message;
  /** These three are the message's. */
  public final String content;
  public final String reasoning;
  public final List<ToolCall> toolCalls;
  /** Without the stop token. */
  public final int[] tokens;
  public final Finish finish;
  public final int promptTokens;
  /** Those of the prompt that the cache held. */
  public final int reusedTokens;
  public final long seed;
  public final double prefillSeconds;
  public final double decodeSeconds;

  Reply(String text, Message message, int[] tokens, Finish finish, int promptTokens, int reusedTokens, long seed,
      double prefillSeconds, double decodeSeconds) {
    this.text = text;
    this.message = message;
    this.content = message.content;
    this.reasoning = message.reasoning;
    this.toolCalls = message.toolCalls;
    this.tokens = tokens;
    this.finish = finish;
    this.promptTokens = promptTokens;
    this.reusedTokens = reusedTokens;
    this.seed = seed;
    this.prefillSeconds = prefillSeconds;
    this.decodeSeconds = decodeSeconds;
  }
}
