package lowbit;

import java.util.List;
import java.util.Objects;

/** One message of a chat. Special tokens typed in it stay text. */
public final class Message {
  public final String role;
  public final String content;

  public Message(String role, String content) {
    this.role = Objects.requireNonNull(role, "role");
    this.content = Objects.requireNonNull(content, "content");
  }

  public static Message system(String content) {
    return new Message("system", content);
  }

  public static Message user(String content) {
    return new Message("user", content);
  }

  public static Message assistant(String content) {
    return new Message("assistant", content);
  }

  static String toJson(List<Message> messages) {
    StringBuilder json = new StringBuilder("[");
    for (Message message : messages) {
      if (json.length() > 1) json.append(',');
      quote(message.role, json.append("{\"role\":"));
      quote(message.content, json.append(",\"content\":"));
      json.append('}');
    }
    return json.append(']').toString();
  }

  private static void quote(String text, StringBuilder json) {
    json.append('"');
    for (char c : text.toCharArray()) {
      if (c < ' ' || c == '"' || c == '\\') {
        json.append("\\u00").append(Character.forDigit(c / 16, 16)).append(Character.forDigit(c % 16, 16));
      } else {
        json.append(c);
      }
    }
    json.append('"');
  }
}
