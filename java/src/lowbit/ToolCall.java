package lowbit;

import java.util.Objects;

/** A model's call of a tool. {@link Message#tool} answers it. */
public final class ToolCall {
  public final String id;
  public final String name;
  /** A JSON object, whatever notation the model wrote it in. */
  public final String arguments;

  public ToolCall(String id, String name, String arguments) {
    this.id = Objects.requireNonNull(id, "id");
    this.name = Objects.requireNonNull(name, "name");
    this.arguments = Objects.requireNonNull(arguments, "arguments");
  }
}
