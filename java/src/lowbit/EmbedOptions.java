package lowbit;

/** For {@link Session#embed} and {@link Session#rerank}. */
public final class EmbedOptions {
  String promptName;
  int dimensions;
  boolean truncate;

  /** One of the model's own prompts, such as "query", to put in front of each text. */
  public EmbedOptions promptName(String name) {
    promptName = name;
    return this;
  }

  /** Keeps only so many of each vector's first numbers. */
  public EmbedOptions dimensions(int count) {
    dimensions = Native.count(count, "dimensions");
    return this;
  }

  /** Cuts an input that is too long, which is otherwise a LowbitException. */
  public EmbedOptions truncate(boolean cuts) {
    truncate = cuts;
    return this;
  }
}
