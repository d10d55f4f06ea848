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

/// Invalid UTF-8 is never accepted.
bool accepts(const StringAutomaton& automaton, std::string_view text, WorkLimit& work);

bool accepts_nothing(const StringAutomaton& automaton);

/// Removes moves to dead states and bypasses epsilon-only states, which a further intersection would multiply.
void shorten_moves(StringAutomaton& automaton);

/// `intersection`, `determinized` and `complement` return nothing if the result would have too many states.
std::optional<StringAutomaton> intersection(const StringAutomaton& a, const StringAutomaton& b, WorkLimit& work);
/// The result has no skips, and each of its states has exactly one edge for each character.
std::optional<StringAutomaton> determinized(const StringAutomaton& automaton, WorkLimit& work,
                                            size_t most_states = 1000);
/// The result is as that of `determinized`.
std::optional<StringAutomaton> complement(const StringAutomaton& automaton, WorkLimit& work);
/// Merges the states that accept the same strings, in a result of `determinized`, and drops the edges to dead ones.
StringAutomaton minimized(const StringAutomaton& automaton, WorkLimit& work);

/// The automaton has a state for each length up to `min`.
StringAutomaton strings_of_at_least(uint32_t min);
/// The strings that `marker`, which is short, can end: with it appended, they contain it nowhere else.
StringAutomaton strings_without(std::string_view marker, WorkLimit& work);
/// One or more of these ASCII characters.
StringAutomaton strings_made_of(std::string_view characters);
StringAutomaton strings_other_than(std::span<const std::string_view> texts, WorkLimit& work);

}  // namespace lowbit
