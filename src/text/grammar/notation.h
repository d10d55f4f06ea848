#pragma once

#include <string_view>

#include "text/grammar/grammar.h"

namespace lowbit {

/// How a model spells values. The default is JSON.
struct Notation {
  /// Also takes True, False, None, and strings in single quotes.
  bool takes_python = false;
  /// If set, a string stands unescaped between two of these, and a name that is a word has no quotes.
  std::string_view raw_quote{};
};

/// The punctuation of an object that is written as a list of members, without braces:
///
///     before_name NAME (before_string TEXT | before_other VALUE) after_value separator ...
struct MemberRules {
  GrammarBuilder::Rule before_name;
  GrammarBuilder::Rule before_string;
  GrammarBuilder::Rule before_other;
  GrammarBuilder::Rule after_value;
  GrammarBuilder::Rule separator;
  /// If set, a string is bare text, which never contains this. Otherwise it is a VALUE like any other.
  std::string_view string_end{};
};

/// The characters of a name that needs no quotes.
inline constexpr std::string_view kWordCharacters =
    "$+-.0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";

constexpr bool is_word(std::string_view text) {
  return !text.empty() && text.find_first_not_of(kWordCharacters) == std::string_view::npos;
}

}  // namespace lowbit
