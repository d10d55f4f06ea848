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

/// The length of the object or array that a text starts with, going by its brackets alone; or 0.
size_t bracketed_length(std::string_view text) {
  if (!text.starts_with('{') && !text.starts_with('[')) return 0;
  size_t depth = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (is_in_string && byte == '\\') ++at;
    if (byte == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (byte == '{' || byte == '[') ++depth;
    if ((byte == '}' || byte == ']') && --depth == 0) return at + 1;
  }
  return 0;
}

std::optional<ToolCall> call_from(const Json& object) {
  const Json& name = member(object, "name");
  const Json& arguments = member(object, object.contains("arguments") ? "arguments" : "parameters");
  if (!name.is_string()) return std::nullopt;
  if (arguments.is_string()) return ToolCall{name.get<std::string>(), arguments.get<std::string>()};
  return ToolCall{name.get<std::string>(), arguments.is_null() ? "{}" : arguments.dump()};
}

/// None unless the text is a call, or an array of nothing else.
std::vector<ToolCall> calls_from(std::string_view text) {
  Json objects;
  try {
    objects = parse_json(text, "a call");
  } catch (const Error&) {
    return {};
  }
  if (!objects.is_array()) objects = Json::array({objects});
  std::vector<ToolCall> calls;
  for (const Json& object : objects) {
    std::optional<ToolCall> call = call_from(object);
    if (!call) return {};
    calls.push_back(std::move(*call));
  }
  return calls;
}

}  // namespace

std::string extract_calls(std::string_view text, const CallSyntax& syntax, std::span<const std::string> tools,
                          std::vector<ToolCall>& calls) {
  const auto is_known = [&](const ToolCall& call) { return std::ranges::count(tools, call.name) > 0; };
  std::string prose;
  while (!text.empty()) {
    std::string_view rest = text;
    const bool is_opened = skip_marker(rest, syntax.opener);
    const size_t length = is_opened || syntax.is_bare ? bracketed_length(rest) : 0;
    const std::vector<ToolCall> found = calls_from(rest.substr(0, length));
    if (!found.empty() && (is_opened || std::ranges::all_of(found, is_known))) {
      calls.insert(calls.end(), found.begin(), found.end());
      text = rest.substr(length);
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
