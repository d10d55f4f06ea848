package lowbit;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** How to generate. What is not set keeps the model's own default. */
public final class ReplyOptions {
  /** In the order of lowbit_sampling; NaN where it is not set. */
  final double[] sampling = new double[8];
  final List<byte[]> stops = new ArrayList<>();
  long seed = -1;
  int maxTokens;
  boolean ignoreStopTokens;
  Boolean think;
  String toolsJson;
  Cancellation cancellation;

  public ReplyOptions() {
    Arrays.fill(sampling, Double.NaN);
  }

  /** 0 takes the likeliest token. */
  public ReplyOptions temperature(double value) {
    return set(0, value);
  }

  /** 0 keeps all. */
  public ReplyOptions topK(int value) {
    return set(1, Native.count(value, "topK"));
  }

  public ReplyOptions topP(double value) {
    return set(2, value);
  }

  public ReplyOptions minP(double value) {
    return set(3, value);
  }

  public ReplyOptions repeatPenalty(double value) {
    return set(4, value);
  }

  public ReplyOptions presencePenalty(double value) {
    return set(5, value);
  }

  public ReplyOptions frequencyPenalty(double value) {
    return set(6, value);
  }

  /** How many recent tokens the penalties see. */
  public ReplyOptions penaltyWindow(int value) {
    return set(7, Native.count(value, "penaltyWindow"));
  }

  /** -1, the default, is a random one. */
  public ReplyOptions seed(long value) {
    seed = value;
    return this;
  }

  /** 0, the default, is no limit. */
  public ReplyOptions maxTokens(int value) {
    maxTokens = Native.count(value, "maxTokens");
    return this;
  }

  /** Ends the reply before this text. Each call adds one. */
  public ReplyOptions stop(String text) {
    stops.add(Native.cString(Objects.requireNonNull(text, "text")));
    return this;
  }

  public ReplyOptions ignoreStopTokens(boolean value) {
    ignoreStopTokens = value;
    return this;
  }

  /** For a chat: whether the model reasons first. */
  public ReplyOptions think(boolean value) {
    think = value;
    return this;
  }

  /** For a chat: a JSON array of tools, in OpenAI's form. */
  public ReplyOptions tools(String json) {
    toolsJson = json;
    return this;
  }

  public ReplyOptions cancellation(Cancellation value) {
    cancellation = value;
    return this;
  }

  private ReplyOptions set(int index, double value) {
    if (Double.isNaN(value)) throw new IllegalArgumentException("a sampling option is NaN");
    sampling[index] = value;
    return this;
  }
}
