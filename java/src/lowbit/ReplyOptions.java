package lowbit;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** How to generate. What is not set keeps the model's own default. */
public final class ReplyOptions {
  /** In the order of lowbit.h. */
  public enum ToolChoice { AUTO, NONE, REQUIRED }

  /** In the order of lowbit_sampling; NaN where it is not set. */
  final double[] sampling = new double[8];
  final List<byte[]> stops = new ArrayList<>();
  long seed = -1;
  int maxTokens;
  boolean ignoreStopTokens;
  final Map<Integer, Float> biases = new LinkedHashMap<>();
  String schemaJson;
  boolean strictSchema;
  boolean unlistedProperties;
  Boolean think;
  String reasoningEffort;
  boolean continueFinalMessage;
  String toolsJson;
  ToolChoice toolChoice = ToolChoice.AUTO;
  final List<byte[]> allowedTools = new ArrayList<>();
  boolean parallelToolCalls = true;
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

  /** Adds a number from -100 to 100 to a token's logit. Each call sets one. */
  public ReplyOptions logitBias(int token, float bias) {
    biases.put(token, bias);
    return this;
  }

  /** A JSON Schema that the reply's content must meet. What it has that cannot be enforced is a notice. */
  public ReplyOptions schema(String json) {
    schemaJson = json;
    return this;
  }

  /** Whether what the schema has that cannot be enforced is an exception. */
  public ReplyOptions strictSchema(boolean value) {
    strictSchema = value;
    return this;
  }

  /** Whether objects may have properties that their schemas allow but do not list. */
  public ReplyOptions unlistedProperties(boolean value) {
    unlistedProperties = value;
    return this;
  }

  /** For a chat: whether the model reasons first. */
  public ReplyOptions think(boolean value) {
    think = value;
    return this;
  }

  /** For a chat: such as "low", for a template that reads it. */
  public ReplyOptions reasoningEffort(String level) {
    reasoningEffort = level;
    return this;
  }

  /** For a chat: whether the reply goes on from the last message, which must be the assistant's. */
  public ReplyOptions continueFinalMessage(boolean value) {
    continueFinalMessage = value;
    return this;
  }

  /** For a chat: a JSON array of tools, in OpenAI's form. */
  public ReplyOptions tools(String json) {
    toolsJson = json;
    return this;
  }

  /** For a chat: whether the model may call a tool, may not, or must. */
  public ReplyOptions toolChoice(ToolChoice value) {
    toolChoice = Objects.requireNonNull(value, "value");
    return this;
  }

  /** For a chat: only the tools that are named so may be called. Each call adds one. */
  public ReplyOptions allowTool(String name) {
    allowedTools.add(Native.cString(Objects.requireNonNull(name, "name")));
    return this;
  }

  /** For a chat: whether a reply may have several calls, as it may by default. */
  public ReplyOptions parallelToolCalls(boolean value) {
    parallelToolCalls = value;
    return this;
  }

  /** In a batch, it cancels every reply. */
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
