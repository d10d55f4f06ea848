#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/work_limit.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {

inline constexpr char32_t kLastCharacter = 0x10FFFF;

/// Ascending and disjoint.
using CharacterSet = std::vector<CodeRange>;

/// Sorts and merges ranges.
CharacterSet character_set(std::vector<CodeRange> ranges);
CharacterSet complement(const CharacterSet& set);
CharacterSet intersection(const CharacterSet& a, const CharacterSet& b);

/// A set of strings, as a nondeterministic automaton over characters. It starts in state 0.
struct StringAutomaton {
  static constexpr size_t kMaxStates = 20'000;

  struct Edge {
    CharacterSet characters;
    uint32_t target;
  };

  struct State {
    std::vector<Edge> edges{};
    std::vector<uint32_t> skips{};  // epsilon transitions
    bool accepts = false;
  };

  std::vector<State> states;
};

/// `text` is valid UTF-8.
bool accepts(const StringAutomaton& automaton, std::string_view text, WorkLimit& work);

/// `intersection` and `complement` return nothing if the result would have too many states.
std::optional<StringAutomaton> intersection(const StringAutomaton& a, const StringAutomaton& b, WorkLimit& work);

std::optional<StringAutomaton> complement(const StringAutomaton& automaton, WorkLimit& work);

/// The automaton has a state for each length up to `max`, or without one, up to `min`.
StringAutomaton strings_of_length(uint32_t min, std::optional<uint32_t> max);
/// The strings that do not contain `marker`, which is short.
StringAutomaton strings_without(std::string_view marker, WorkLimit& work);
/// One or more of these ASCII characters.
StringAutomaton strings_made_of(std::string_view characters);
StringAutomaton strings_other_than(std::span<const std::string_view> texts, WorkLimit& work);

}  // namespace lowbit
