package lowbit;

import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import java.util.Objects;

/** One message of a chat. Special tokens typed in it stay text. */
public final class Message {
  public final String role;
  public final String content;
  /** These two are empty, but in a message of the assistant's. */
  public final String reasoning;
  public final List<ToolCall> toolCalls;
  /** Null, but in a tool's result. */
  public final String toolCallId;
  /** The data URLs of the pictures that come before the text. */
  private final List<String> pictures;

  public Message(String role, String content) {
    this(role, content, "", Collections.<ToolCall>emptyList(), null);
  }

  private Message(String role, String content, String reasoning, List<ToolCall> toolCalls, String toolCallId) {
    this(role, content, reasoning, toolCalls, toolCallId, Collections.<String>emptyList());
  }

  private Message(String role, String content, String reasoning, List<ToolCall> toolCalls, String toolCallId,
      List<String> pictures) {
    this.pictures = pictures;
    this.role = Objects.requireNonNull(role, "role");
    this.content = Objects.requireNonNull(content, "content");
    this.reasoning = Objects.requireNonNull(reasoning, "reasoning");
    this.toolCalls = Collections.unmodifiableList(new ArrayList<>(Objects.requireNonNull(toolCalls, "toolCalls")));
    this.toolCallId = toolCallId;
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

  /** Rebuilds a {@link Reply#message} that was stored. */
  public static Message assistant(String content, String reasoning, List<ToolCall> toolCalls) {
    return new Message("assistant", content, reasoning, toolCalls, null);
  }

  /** The result of the call that has this id. */
  public static Message tool(String callId, String content) {
    Objects.requireNonNull(callId, "callId");
    return new Message("tool", content, "", Collections.<ToolCall>emptyList(), callId);
  }

  /** This message of a user's or a tool's with one more picture, from the bytes of a PNG or JPEG file. */
  public Message withImage(byte[] file) {
    List<String> more = new ArrayList<>(pictures);
    more.add("data:;base64," + Base64.getEncoder().encodeToString(Objects.requireNonNull(file, "file")));
    return new Message(role, content, reasoning, toolCalls, toolCallId, more);
  }

  static String toJson(List<Message> messages) {
    StringBuilder json = new StringBuilder("[");
    for (Message message : messages) {
      if (json.length() > 1) json.append(',');
      quote(message.role, json.append("{\"role\":"));
      message.writeContent(json.append(",\"content\":"));
      if (!message.reasoning.isEmpty()) quote(message.reasoning, json.append(",\"reasoning_content\":"));
      if (message.toolCallId != null) quote(message.toolCallId, json.append(",\"tool_call_id\":"));
      if (!message.toolCalls.isEmpty()) writeCalls(message.toolCalls, json.append(",\"tool_calls\":"));
      json.append('}');
    }
    return json.append(']').toString();
  }

  private void writeContent(StringBuilder json) {
    if (pictures.isEmpty()) {
      quote(content, json);
      return;
    }
    json.append('[');
    for (String url : pictures) {
      json.append("{\"type\":\"image_url\",\"image_url\":{\"url\":\"").append(url).append("\"}},");
    }
    quote(content, json.append("{\"type\":\"text\",\"text\":"));
    json.append("}]");
  }

  private static void writeCalls(List<ToolCall> calls, StringBuilder json) {
    char before = '[';
    for (ToolCall call : calls) {
      quote(call.id, json.append(before).append("{\"type\":\"function\",\"id\":"));
      quote(call.name, json.append(",\"function\":{\"name\":"));
      quote(call.arguments, json.append(",\"arguments\":"));
      json.append("}}");
      before = ',';
    }
    json.append(']');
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
