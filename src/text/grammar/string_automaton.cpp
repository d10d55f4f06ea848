#include "text/grammar/string_automaton.h"

#include <algorithm>
#include <map>
#include <utility>

namespace lowbit {

CharacterSet character_set(std::vector<CodeRange> ranges) {
  std::sort(ranges.begin(), ranges.end(), [](CodeRange a, CodeRange b) { return a.first < b.first; });
  CharacterSet set;
  for (const CodeRange range : ranges) {
    if (!set.empty() && range.first <= set.back().last + 1) {
      set.back().last = std::max(set.back().last, range.last);
    } else {
      set.push_back(range);
    }
  }
  return set;
}

CharacterSet complement(const CharacterSet& set) {
  CharacterSet others;
  char32_t next = 0;
  for (const CodeRange range : set) {
    if (range.first > next) others.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= kLastCharacter) others.push_back({next, kLastCharacter});
  return others;
}

CharacterSet intersection(const CharacterSet& a, const CharacterSet& b) {
  CharacterSet both;
  for (size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    const CodeRange overlap{std::max(a[i].first, b[j].first), std::min(a[i].last, b[j].last)};
    if (overlap.first <= overlap.last) both.push_back(overlap);
    ++(a[i].last < b[j].last ? i : j);
  }
  return both;
}

bool accepts(const StringAutomaton& automaton, std::string_view text, WorkLimit& work) {
  work.spend(automaton.states.size() / 16);
  std::vector<size_t> last_offset(automaton.states.size(), std::string_view::npos);
  std::vector<uint32_t> current{0};
  for (size_t offset = 0; !current.empty();) {
    const bool at_end = offset == text.size();
    const Character character = at_end ? Character{} : character_at(text, offset);
    std::vector<uint32_t> next;
    while (!current.empty()) {
      const uint32_t index = current.back();
      current.pop_back();
      if (std::exchange(last_offset[index], offset) == offset) continue;
      const StringAutomaton::State& state = automaton.states[index];
      if (at_end && state.accepts) return true;
      work.spend(1 + state.skips.size() + state.edges.size());
      current.insert(current.end(), state.skips.begin(), state.skips.end());
      for (const StringAutomaton::Edge& edge : state.edges) {
        if (!at_end && find_range(edge.characters, character.code) != nullptr) next.push_back(edge.target);
      }
    }
    current = std::move(next);
    offset += character.size;
  }
  return false;
}

std::optional<StringAutomaton> intersection(const StringAutomaton& a, const StringAutomaton& b, WorkLimit& work) {
  std::vector<std::pair<uint32_t, uint32_t>> pairs;
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> indices;
  const auto index_of = [&](uint32_t in_a, uint32_t in_b) {
    work.spend(4);
    const auto [entry, is_new] = indices.try_emplace({in_a, in_b}, static_cast<uint32_t>(pairs.size()));
    if (is_new) pairs.emplace_back(in_a, in_b);
    return entry->second;
  };

  StringAutomaton both;
  index_of(0, 0);
  while (both.states.size() < pairs.size()) {
    if (pairs.size() > StringAutomaton::kMaxStates) return std::nullopt;
    const auto [in_a, in_b] = pairs[both.states.size()];
    const StringAutomaton::State& left = a.states[in_a];
    const StringAutomaton::State& right = b.states[in_b];
    StringAutomaton::State& state = both.states.emplace_back();
    state.accepts = left.accepts && right.accepts;
    for (const uint32_t target : left.skips) state.skips.push_back(index_of(target, in_b));
    // `b` need only move where `a` is about to take a character or to end.
    if (left.edges.empty() && !left.accepts) continue;
    for (const uint32_t target : right.skips) state.skips.push_back(index_of(in_a, target));
    for (const StringAutomaton::Edge& first : left.edges) {
      for (const StringAutomaton::Edge& second : right.edges) {
        work.spend(first.characters.size() + second.characters.size());
        CharacterSet characters = intersection(first.characters, second.characters);
        if (!characters.empty()) state.edges.push_back({std::move(characters), index_of(first.target, second.target)});
      }
    }
  }
  return both;
}

StringAutomaton strings_of_length(uint32_t min, std::optional<uint32_t> max) {
  const uint32_t last = max.value_or(min);
  StringAutomaton automaton;
  for (uint32_t length = 0; length <= last; ++length) {
    StringAutomaton::State& state = automaton.states.emplace_back();
    state.accepts = length >= min;
    if (length < last || !max) state.edges.push_back({complement({}), std::min(length + 1, last)});
  }
  return automaton;
}

StringAutomaton strings_other_than(std::span<const std::string_view> texts, WorkLimit& work) {
  constexpr uint32_t kDiverged = 1;
  constexpr size_t kStepsPerState = 64;
  std::vector<std::map<char32_t, uint32_t>> trie(2);
  std::vector<uint32_t> ends;
  for (const std::string_view text : texts) {
    work.spend(text.size() * kStepsPerState);
    uint32_t node = 0;
    for (size_t offset = 0; offset < text.size();) {
      const Character character = character_at(text, offset);
      offset += character.size;
      node = trie[node].try_emplace(character.code, static_cast<uint32_t>(trie.size())).first->second;
      if (node == trie.size()) trie.emplace_back();
    }
    ends.push_back(node);
  }

  StringAutomaton automaton;
  for (const auto& children : trie) {
    StringAutomaton::State& state = automaton.states.emplace_back();
    state.accepts = true;
    CharacterSet taken;
    for (const auto& [code, child] : children) {
      taken.push_back({code, code});
      state.edges.push_back({{taken.back()}, child});
    }
    state.edges.push_back({complement(taken), kDiverged});
  }
  for (const uint32_t end : ends) automaton.states[end].accepts = false;
  return automaton;
}

}  // namespace lowbit
