#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "text/grammar/string_automaton.h"

namespace lowbit {

/// A value of JSON Schema's `format`.
struct StringFormat {
  /// Only strings of the format, but not all of them.
  std::shared_ptr<const StringAutomaton> strings;
  /// A pattern that every string of the format matches. Empty if it would say too little to be of use.
  std::string_view outline;
  uint32_t max_length;
};

/// Empty for an unknown name. Each format is compiled once. Thread-safe.
std::optional<StringFormat> find_string_format(std::string_view name);

/// Whether any string has this format, which only says how it is shown or used.
bool is_descriptive_format(std::string_view name);

}  // namespace lowbit
