#include "text/reply/tool_calls.h"

#include <algorithm>
#include <optional>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/json.h"

namespace lowbit {
namespace {

void skip_any_of(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(characters)));
}

bool skip_marker(std::string_view& text, std::string_view marker) {
  skip_any_of(text, kWhitespace);
  const bool is_there = text.starts_with(marker);
  if (is_there) text.remove_prefix(marker.size());
  skip_any_of(text, kWhitespace);
  return is_there;
}

/// The first of some characters that is neither in a string nor between brackets; or else the text's size.
size_t find_at_top_level(std::string_view text, std::string_view characters) {
  int depth = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (is_in_string && byte == '\\') ++at;
    if (byte == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (depth == 0 && characters.find(byte) != std::string_view::npos) return at;
    if (byte == '{' || byte == '[') ++depth;
    if (byte == '}' || byte == ']') --depth;
  }
  return text.size();
}

/// The valid JSON object or array that a text starts with; or nothing.
std::string_view leading_json(std::string_view text) {
  if (!text.starts_with('{') && !text.starts_with('[')) return {};
  text = text.substr(0, find_at_top_level(text.substr(1), "}]") + 2);
  try {
    parse_json(text, "a call");
    return text;
  } catch (const Error&) {
    return {};
  }
}

std::string_view without_whitespace(std::string_view text) {
  skip_any_of(text, kWhitespace);
  return text.substr(0, text.find_last_not_of(kWhitespace) + 1);
}

/// The items of a valid array, or the members of a valid object, as they are written.
std::vector<std::string_view> written_parts(std::string_view json) {
  std::vector<std::string_view> parts;
  for (json = without_whitespace(json.substr(1, json.size() - 2)); !json.empty();) {
    const size_t comma = find_at_top_level(json, ",");
    parts.push_back(without_whitespace(json.substr(0, comma)));
    json.remove_prefix(std::min(json.size(), comma + 1));
  }
  return parts;
}

/// The arguments stay as they are written, since parsing would round long numbers. They are empty if there are none.
std::optional<ToolCall> call_from(std::string_view json) {
  if (!json.starts_with('{')) return std::nullopt;
  ToolCall call;
  for (const std::string_view part : written_parts(json)) {
    const size_t colon = find_at_top_level(part, ":");
    const std::string_view key = without_whitespace(part.substr(0, colon));
    const std::string_view written = without_whitespace(part.substr(colon + 1));
    const auto value =
        written.starts_with('"') ? parse_json(written, "a call").get<std::string>() : std::string(written);
    if (key == R"("name")" && written.starts_with('"')) call.name = value;
    if (key == R"("arguments")" || key == R"("parameters")") call.arguments = written == "null" ? "{}" : value;
  }
  return call.name.empty() ? std::nullopt : std::optional(call);
}

/// None unless the JSON is a call, or an array of nothing else.
std::vector<ToolCall> calls_from(std::string_view json) {
  std::vector<ToolCall> calls;
  for (const std::string_view item : json.starts_with('[') ? written_parts(json) : std::vector{json}) {
    std::optional<ToolCall> call = call_from(item);
    if (!call) return {};
    calls.push_back(std::move(*call));
  }
  return calls;
}

}  // namespace

std::string extract_calls(std::string_view text, const CallSyntax& syntax, std::span<const std::string> tools,
                          std::vector<ToolCall>& calls) {
  const auto is_evident = [&](const ToolCall& call) {
    return !call.arguments.empty() && std::ranges::count(tools, call.name) > 0;
  };
  std::string prose;
  while (!text.empty()) {
    std::string_view rest = text;
    const bool is_opened = skip_marker(rest, syntax.opener);
    const std::string_view json = is_opened || syntax.is_bare ? leading_json(rest) : "";
    const std::vector<ToolCall> found = calls_from(json);
    if (!found.empty() && (is_opened || std::ranges::all_of(found, is_evident))) {
      for (const ToolCall& call : found) calls.push_back({call.name, call.arguments.empty() ? "{}" : call.arguments});
      text = rest.substr(json.size());
      skip_marker(text, syntax.is_bare ? ";" : syntax.closer);
    } else {
      const size_t next = std::min(text.size(), text.find(syntax.opener, text.size() - rest.size()));
      prose += text.substr(0, next);
      text.remove_prefix(next);
    }
  }
  return prose;
}

}  // namespace lowbit
