#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "text/grammar/grammar.h"

namespace lowbit {

// A pattern is the fixed text around a call's name and arguments. It stands for itself, except for these:
//
//   spaces and line breaks   up to 20 bytes of any white space, or none; written as they are
//   ~                        the same, written as nothing
//   $name                    the name of a tool or of an argument; the same one, if it occurs twice
//   $id                      a word that the model makes up, such as a call's number
//   $( ... $)                an optional part, which is not written; it holds no $name and no other such part
//
// The matcher and the grammar must accept the same texts, or the parser would see a call where nothing was enforced.

inline constexpr std::string_view kWhitespace = " \t\r\n";
/// What stands for white space in a pattern.
inline constexpr std::string_view kPatternSpaces = " \n~";

/// What $name may stand for.
struct PatternNames {
  std::span<const std::string> listed{};
  bool takes_any_word = false;
};

struct PatternMatch {
  /// The bytes of the longest match at the start of the text, if there is one.
  std::optional<size_t> length{};
  std::string_view name{};  ///< Points into the text.
  /// Whether more text could give a match, or a longer one.
  bool is_open = false;
};

PatternMatch match_pattern(std::string_view pattern, std::string_view text, PatternNames names = {});

/// A pattern's rule. `name` is what $name stands for.
GrammarBuilder::Rule add_pattern(GrammarBuilder& builder, std::string_view pattern, std::string_view name = {});

/// The text of a pattern, in pieces. `write` is told which of them are the name.
void write_pattern(std::string_view pattern, std::string_view name, std::string_view id,
                   const std::function<void(std::string_view text, bool is_name)>& write);

}  // namespace lowbit
