#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "text/grammar/grammar.h"
#include "text/grammar/string_automaton.h"

namespace lowbit {

/// Rules for strings in one spelling, with their quotes.
class JsonStrings {
 public:
  using Rule = GrammarBuilder::Rule;

  /// Strings between two of `quote`, with JSON's escapes.
  JsonStrings(GrammarBuilder& builder, char quote);
  /// Strings without escapes. A reader must be able to tell where each of the `spellable` ones ends.
  JsonStrings(GrammarBuilder& builder, Rule open, Rule close, StringAutomaton spellable);

  /// The strings that can be spelled, unless all can. `of_length` and `accepted_by` do not apply this limit.
  const std::optional<StringAutomaton>& spellable() const { return spellable_; }

  /// Strings of `min` to `max` characters, each spelled in any way that JSON allows.
  Rule of_length(uint32_t min, uint32_t max);
  /// The strings that `automaton` accepts, of up to `max` characters. Only those that need an escape get one.
  Rule accepted_by(const StringAutomaton& automaton, uint32_t max = Grammar::kUnbounded);
  Rule one_of(const std::vector<std::string_view>& texts);

 private:
  /// Empty for an ASCII character that stands for itself.
  std::string escape_of(char character) const;
  Rule character(const CharacterSet& set);
  Rule new_character(const CharacterSet& set);
  Rule beyond_ascii(const CharacterSet& set);
  /// By state: the fewest characters that lead to the end of a string, or Grammar::kUnbounded.
  std::vector<uint32_t> distances_to_end(const StringAutomaton& automaton);
  Rule unicode_escape();
  void add_utf8(CodeRange range, std::vector<Rule>& options);

  GrammarBuilder& builder_;
  char quote_ = 0;  // 0 if there are no escapes
  Rule open_, close_;
  std::optional<StringAutomaton> spellable_;
};

}  // namespace lowbit
