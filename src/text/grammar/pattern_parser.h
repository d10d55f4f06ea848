#pragma once

#include <cstdint>
#include <exception>
#include <string_view>
#include <vector>

#include "text/grammar/pattern.h"

namespace lowbit {

struct UnsupportedPattern : std::exception {};

/// A regular expression, or a part of one.
struct PatternNode {
  static constexpr uint32_t kEndless = ~uint32_t{0};

  enum class Kind { characters, text_start, text_end, sequence, choice, repeat, lookahead };

  Kind kind;
  CharacterSet characters{};
  std::vector<PatternNode> parts{};
  uint32_t min = 0;
  uint32_t max = 0;
  bool is_negative = false;  // for a lookahead
};

/// Throws UnsupportedPattern.
PatternNode parse_pattern(std::string_view pattern, Leaning leaning);

}  // namespace lowbit
