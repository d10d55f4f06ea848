#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "text/grammar/grammar.h"
#include "text/grammar/string_automaton.h"

namespace lowbit {

/// Rules for JSON strings, with their quotes.
class JsonStrings {
 public:
  using Rule = GrammarBuilder::Rule;

  explicit JsonStrings(GrammarBuilder& builder) : builder_(builder) {}

  /// Strings of `min` to `max` characters, each spelled in any way that JSON allows.
  Rule of_length(uint32_t min, uint32_t max);
  /// The strings that `automaton` accepts. Only the characters that need an escape get one.
  Rule accepted_by(const StringAutomaton& automaton);

 private:
  Rule character(const CharacterSet& set);
  Rule unicode_escape();
  void add_utf8(CodeRange range, std::vector<Rule>& options);

  GrammarBuilder& builder_;
  std::optional<Rule> any_character_;
  std::map<std::u32string, Rule> characters_;  // by the ends of the set's ranges
};

}  // namespace lowbit
