package lowbit;

/** What a session generated. */
public final class Reply {
  /** In the order of lowbit.h. */
  public enum Finish { STOP_TOKEN, STOP_STRING, MAX_TOKENS, CONTEXT_FULL, CANCELLED }

  public final String text;
  /** Without the stop token. */
  public final int[] tokens;
  public final Finish finish;
  public final int promptTokens;
  /** Those of the prompt that the cache held. */
  public final int reusedTokens;
  public final long seed;
  public final double prefillSeconds;
  public final double decodeSeconds;

  Reply(String text, int[] tokens, Finish finish, int promptTokens, int reusedTokens, long seed, double prefillSeconds,
      double decodeSeconds) {
    this.text = text;
    this.tokens = tokens;
    this.finish = finish;
    this.promptTokens = promptTokens;
    this.reusedTokens = reusedTokens;
    this.seed = seed;
    this.prefillSeconds = prefillSeconds;
    this.decodeSeconds = decodeSeconds;
  }
}
