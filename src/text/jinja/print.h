#pragma once

#include <optional>

#include "text/jinja/arguments.h"
#include "text/jinja/value.h"

namespace lowbit::jinja {

/// Python's str().
Text to_text(const Value& value);

struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Text> indent{};
  Text item_separator{};
  Text key_separator{};
};

/// Python's json.dumps().
Text to_json(const Value& value, const JsonStyle& style);

/// Python's `pattern % values`, with %s, %d and %%.
Text format_percent(const Text& pattern, const Items& values);
/// Python's pattern.format(...), with {}, {0} and {name}.
Text format_braces(const Text& pattern, Arguments& arguments);

}  // namespace lowbit::jinja
