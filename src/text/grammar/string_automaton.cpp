#include "text/grammar/string_automaton.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace lowbit {
namespace {

using StateSet = std::set<uint32_t>;

StateSet reach_by_skips(const StringAutomaton& automaton, std::vector<uint32_t> pending, WorkLimit& work) {
  StateSet reached;
  while (!pending.empty()) {
    work.spend(8);
    const uint32_t index = pending.back();
    pending.pop_back();
    const std::vector<uint32_t>& skips = automaton.states[index].skips;
    if (reached.insert(index).second) pending.insert(pending.end(), skips.begin(), skips.end());
  }
  return reached;
}

/// Partitions all characters by the targets of the edges that accept them.
std::map<std::vector<uint32_t>, CharacterSet> split_by_targets(const std::vector<const StringAutomaton::Edge*>& edges,
                                                               WorkLimit& work) {
  std::set<char32_t> ends{kLastCharacter};
  for (const StringAutomaton::Edge* edge : edges) {
    work.spend(edge->characters.size());
    for (const CodeRange range : edge->characters) {
      if (range.first > 0) ends.insert(range.first - 1);
      ends.insert(range.last);
    }
  }
  work.spend(ends.size() * edges.size());
  std::map<std::vector<uint32_t>, CharacterSet> characters;
  char32_t first = 0;
  for (const char32_t last : ends) {
    std::vector<uint32_t> targets;
    for (const StringAutomaton::Edge* edge : edges) {
      if (find_range(edge->characters, last) != nullptr) targets.push_back(edge->target);
    }
    characters[targets].push_back({std::exchange(first, last + 1), last});
  }
  return characters;
}

/// By state: whether it leads to one that accepts.
std::vector<bool> find_live_states(const StringAutomaton& automaton) {
  std::vector<std::vector<uint32_t>> sources(automaton.states.size());
  std::vector<uint32_t> pending;
  for (uint32_t index = 0; index < automaton.states.size(); ++index) {
    const StringAutomaton::State& state = automaton.states[index];
    if (state.accepts) pending.push_back(index);
    for (const uint32_t target : state.skips) sources[target].push_back(index);
    for (const StringAutomaton::Edge& edge : state.edges) sources[edge.target].push_back(index);
  }
  std::vector<bool> live(automaton.states.size());
  while (!pending.empty()) {
    const uint32_t index = pending.back();
    pending.pop_back();
    if (!live[index]) pending.insert(pending.end(), sources[index].begin(), sources[index].end());
    live[index] = true;
  }
  return live;
}

}  // namespace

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
    if (!at_end && character.size == 0) return false;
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

void shorten_moves(StringAutomaton& automaton) {
  const std::vector<bool> live = find_live_states(automaton);
  for (StringAutomaton::State& state : automaton.states) {
    std::erase_if(state.skips, [&](uint32_t target) { return !live[target]; });
    std::erase_if(state.edges, [&](const StringAutomaton::Edge& edge) { return !live[edge.target]; });
  }
  // From the back, where most targets lie, so that a chain is passed in one go.
  const auto pass_through = [&](uint32_t& target) {
    const StringAutomaton::State& state = automaton.states[target];
    if (!state.accepts && state.edges.empty() && state.skips.size() == 1) target = state.skips[0];
  };
  for (size_t i = automaton.states.size(); i-- > 0;) {
    for (uint32_t& target : automaton.states[i].skips) pass_through(target);
  }
  for (StringAutomaton::State& state : automaton.states) {
    for (StringAutomaton::Edge& edge : state.edges) pass_through(edge.target);
  }
}

bool accepts_nothing(const StringAutomaton& automaton) {
  return !find_live_states(automaton)[0];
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
  shorten_moves(both);
  return both;
}

// The subset construction.
std::optional<StringAutomaton> determinized(const StringAutomaton& automaton, WorkLimit& work, size_t most_states) {
  const std::vector<bool> live = find_live_states(automaton);
  work.spend(live.size());
  std::map<StateSet, uint32_t> indices;
  std::vector<const StateSet*> subsets;
  const auto index_of = [&](const std::vector<uint32_t>& states) {
    const auto [entry, is_new] =
        indices.try_emplace(reach_by_skips(automaton, states, work), static_cast<uint32_t>(subsets.size()));
    if (is_new) subsets.push_back(&entry->first);
    return entry->second;
  };

  StringAutomaton result;
  index_of({0});
  while (result.states.size() < subsets.size()) {
    if (subsets.size() > most_states) return std::nullopt;
    StringAutomaton::State state;
    std::vector<const StringAutomaton::Edge*> edges;
    for (const uint32_t index : *subsets[result.states.size()]) {
      if (automaton.states[index].accepts) state.accepts = true;
      for (const StringAutomaton::Edge& edge : automaton.states[index].edges) {
        if (live[edge.target]) edges.push_back(&edge);
      }
    }
    for (const auto& [targets, characters] : split_by_targets(edges, work)) {
      state.edges.push_back({character_set(characters), index_of(targets)});
    }
    result.states.push_back(std::move(state));
  }
  return result;
}

std::optional<StringAutomaton> complement(const StringAutomaton& automaton, WorkLimit& work) {
  std::optional<StringAutomaton> others = determinized(automaton, work);
  if (!others) return std::nullopt;
  for (StringAutomaton::State& state : others->states) state.accepts = !state.accepts;
  return others;
}

// Moore's algorithm: splits groups of states by the groups that their edges lead to, until none splits.
StringAutomaton minimized(const StringAutomaton& automaton, WorkLimit& work) {
  std::vector<uint32_t> groups(automaton.states.size());
  StringAutomaton result;
  for (size_t count = 0; count == 0 || count < result.states.size();) {
    count = result.states.size();
    result.states.clear();
    std::map<std::vector<uint32_t>, uint32_t> group_of;
    std::vector<uint32_t> next_groups(groups.size());
    for (size_t index = 0; index < groups.size(); ++index) {
      work.spend(1 + automaton.states[index].edges.size());
      std::map<uint32_t, CharacterSet> characters;
      for (const StringAutomaton::Edge& edge : automaton.states[index].edges) {
        CharacterSet& set = characters[groups[edge.target]];
        set.insert(set.end(), edge.characters.begin(), edge.characters.end());
      }
      StringAutomaton::State state{.accepts = automaton.states[index].accepts};
      std::vector<uint32_t> signature{groups[index], state.accepts ? 1U : 0U};
      for (auto& [group, set] : characters) {
        state.edges.push_back({character_set(std::move(set)), group});
        for (const CodeRange range : state.edges.back().characters)
          signature.insert(signature.end(), {range.first, range.last, group});
      }
      const auto [entry, is_new] = group_of.try_emplace(std::move(signature), static_cast<uint32_t>(group_of.size()));
      if (is_new) result.states.push_back(std::move(state));
      next_groups[index] = entry->second;
    }
    groups = std::move(next_groups);
  }
  shorten_moves(result);
  return result;
}

StringAutomaton strings_of_at_least(uint32_t min) {
  StringAutomaton automaton;
  for (uint32_t length = 0; length <= min; ++length) {
    automaton.states.push_back({.edges = {{complement({}), std::min(length + 1, min)}}, .accepts = length == min});
  }
  return automaton;
}

StringAutomaton strings_without(std::string_view marker, WorkLimit& work) {
  StringAutomaton with;
  with.states.emplace_back().edges.push_back({complement({}), 0});
  for (size_t offset = 0; offset < marker.size(); offset += character_at(marker, offset).size) {
    const char32_t code = character_at(marker, offset).code;
    with.states.back().edges.push_back({{{code, code}}, static_cast<uint32_t>(with.states.size())});
    with.states.emplace_back();
  }
  with.states.back().edges.push_back({complement({}), static_cast<uint32_t>(with.states.size() - 1)});
  with.states.back().accepts = true;
  StringAutomaton without = complement(with, work).value();

  // A string that ends in a part of the marker could form one with the start of the marker that follows.
  const auto after = [&](uint32_t state, char32_t code) {
    const auto takes_code = [&](const StringAutomaton::Edge& edge) {
      return find_range(edge.characters, code) != nullptr;
    };
    return std::ranges::find_if(without.states[state].edges, takes_code)->target;
  };
  StringAutomaton ended = without;
  for (uint32_t index = 0; index < without.states.size(); ++index) {
    uint32_t state = index;
    for (size_t offset = 0; offset < marker.size(); offset += character_at(marker, offset).size) {
      if (!without.states[state].accepts) ended.states[index].accepts = false;
      state = after(state, character_at(marker, offset).code);
    }
  }
  return minimized(ended, work);
}

StringAutomaton strings_made_of(std::string_view characters) {
  std::vector<CodeRange> ranges;
  for (const unsigned char character : characters) ranges.push_back({character, character});
  const StringAutomaton::Edge edge{character_set(std::move(ranges)), 1};
  return {{{.edges = {edge}}, {.edges = {edge}, .accepts = true}}};
}

StringAutomaton strings_other_than(std::span<const std::string_view> texts, WorkLimit& work) {
  constexpr uint32_t kDiverged = 1;
  constexpr size_t kStepsPerState = 32;
  std::vector<std::map<char32_t, uint32_t>> trie(2);
  std::vector<uint32_t> ends;
  for (const std::string_view text : texts) {
    work.spend(1 + text.size() / 4);
    uint32_t node = 0;
    for (size_t offset = 0; offset < text.size();) {
      const Character character = character_at(text, offset);
      offset += character.size;
      node = trie[node].try_emplace(character.code, static_cast<uint32_t>(trie.size())).first->second;
      if (node < trie.size()) continue;
      work.spend(kStepsPerState);
      trie.emplace_back();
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
