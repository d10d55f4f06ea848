#include "text/grammar/pattern.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "text/grammar/pattern_parser.h"

namespace lowbit {
namespace {

constexpr size_t kMaxPatternBytes = 20'000;

/// Thompson's construction, then a pass that turns the anchors and lookaheads into structure.
class PatternCompiler {
 public:
  explicit PatternCompiler(WorkLimit& work) : work_(work) {}

  /// The strings that contain a match.
  StringAutomaton search(const PatternNode& pattern) {
    return finish(follow(follow(add_state(), anything_), pattern), false);
  }

  /// The texts that begin with a match. `begun` says that characters come before them.
  StringAutomaton match_start(const PatternNode& pattern, bool begun) {
    return finish(follow(add_state(), pattern), begun);
  }

 private:
  /// `condition` is an expression of characters, an anchor, a lookahead, or null.
  struct Move {
    const PatternNode* condition;
    uint32_t target;
  };

  StringAutomaton finish(uint32_t match_end, bool begun) {
    return resolve_conditions(follow(match_end, anything_), begun);
  }

  uint32_t add_state() {
    work_.spend(4);
    if (moves_.size() >= StringAutomaton::kMaxStates) throw UnsupportedPattern();
    moves_.emplace_back();
    return static_cast<uint32_t>(moves_.size() - 1);
  }

  uint32_t add_move(uint32_t from, const PatternNode* condition) {
    const uint32_t target = add_state();
    moves_[from].push_back({condition, target});
    return target;
  }

  /// The state after `expression`. No move leads back into `from`, and none leads out of the result.
  uint32_t follow(uint32_t from, const PatternNode& expression) {
    work_.spend(1);
    switch (expression.kind) {
      case PatternNode::Kind::sequence:
        for (const PatternNode& part : expression.parts) from = follow(from, part);
        return from;
      case PatternNode::Kind::choice: {
        const uint32_t end = add_state();
        for (const PatternNode& part : expression.parts) skip(follow(from, part), end);
        return end;
      }
      case PatternNode::Kind::repeat:
        return follow_repeat(from, expression);
      default:
        return add_move(from, &expression);
    }
  }

  uint32_t follow_repeat(uint32_t from, const PatternNode& repeat) {
    for (uint32_t i = 0; i < repeat.min; ++i) from = follow(from, repeat.parts[0]);
    if (repeat.max == PatternNode::kEndless) {
      const uint32_t loop = add_move(from, nullptr);
      skip(follow(loop, repeat.parts[0]), loop);
      return add_move(loop, nullptr);
    }
    const uint32_t end = add_move(from, nullptr);
    for (uint32_t i = repeat.min; i < repeat.max; ++i) {
      from = follow(from, repeat.parts[0]);
      skip(from, end);
    }
    return end;
  }

  void skip(uint32_t from, uint32_t to) { moves_[from].push_back({nullptr, to}); }

  /// A lookahead that has been passed, and the state of its automaton after the characters since.
  using Watch = std::pair<const StringAutomaton*, uint32_t>;

  struct Place {
    uint32_t state = 0;
    bool begun = false;  // whether a character has been taken
    bool ended = false;  // whether "$" has been passed
    std::set<Watch> watches{};

    bool operator<(const Place& other) const {
      return std::tie(state, begun, ended, watches) < std::tie(other.state, other.begun, other.ended, other.watches);
    }
  };

  /// The texts that may follow a lookahead, as a deterministic automaton.
  const StringAutomaton& texts_after(const PatternNode& lookahead, bool begun) {
    if (const auto known = lookaheads_.find({&lookahead, begun}); known != lookaheads_.end()) return known->second;
    const StringAutomaton matches = PatternCompiler(work_).match_start(lookahead.parts[0], begun);
    auto texts = lookahead.is_negative ? complement(matches, work_) : determinized(matches, work_);
    if (!texts) throw UnsupportedPattern();
    // Minimizing takes a round for each character that is counted, as in "(?=.{1,253}$)".
    constexpr size_t kMaxMinimizedStates = 100;
    if (texts->states.size() <= kMaxMinimizedStates) texts = minimized(*texts, work_);
    shorten_moves(*texts);
    return lookaheads_[{&lookahead, begun}] = std::move(*texts);
  }

  /// Splits `characters` by the states that the watches of `place` go to.
  std::vector<std::pair<CharacterSet, Place>> take_character(const Place& place, const Move& move) {
    std::vector<std::pair<CharacterSet, Place>> steps{{move.condition->characters, {move.target, true}}};
    for (const auto& [automaton, state] : place.watches) {
      for (const auto& [characters, next] : std::exchange(steps, {})) {
        for (const StringAutomaton::Edge& edge : automaton->states[state].edges) {
          work_.spend(characters.size() + edge.characters.size() + 4 * next.watches.size());
          CharacterSet both = intersection(characters, edge.characters);
          if (both.empty()) continue;
          steps.emplace_back(std::move(both), next).second.watches.emplace(automaton, edge.target);
        }
      }
    }
    return steps;
  }

  StringAutomaton resolve_conditions(uint32_t last, bool begun) {
    std::vector<const Place*> places;
    std::map<Place, uint32_t> indices;
    const auto index_of = [&](Place place) {
      if (places.size() > 2 * StringAutomaton::kMaxStates) throw UnsupportedPattern();
      work_.spend(16 + 8 * place.watches.size());
      const auto [entry, is_new] = indices.try_emplace(std::move(place), static_cast<uint32_t>(places.size()));
      if (is_new) places.push_back(&entry->first);
      return entry->second;
    };
    const auto is_met = [](const Watch& watch) { return watch.first->states[watch.second].accepts; };

    StringAutomaton automaton;
    index_of({.begun = begun});
    while (automaton.states.size() < places.size()) {
      const Place& place = *places[automaton.states.size()];
      StringAutomaton::State& state = automaton.states.emplace_back();
      state.accepts = place.state == last && std::ranges::all_of(place.watches, is_met);
      for (const Move& move : moves_[place.state]) {
        const auto kind = move.condition != nullptr ? move.condition->kind : PatternNode::Kind::sequence;
        work_.spend(1 + (move.condition != nullptr ? move.condition->characters.size() : 0));
        if (kind == PatternNode::Kind::characters) {
          if (place.ended) continue;
          for (auto& [characters, next] : take_character(place, move)) {
            state.edges.push_back({std::move(characters), index_of(std::move(next))});
          }
        } else if (kind != PatternNode::Kind::text_start || !place.begun) {
          Place next{move.target, place.begun, place.ended || kind == PatternNode::Kind::text_end, place.watches};
          if (kind == PatternNode::Kind::lookahead) next.watches.emplace(&texts_after(*move.condition, place.begun), 0);
          state.skips.push_back(index_of(std::move(next)));
        }
      }
    }
    shorten_moves(automaton);
    return automaton;
  }

  WorkLimit& work_;
  const PatternNode anything_{.kind = PatternNode::Kind::repeat,
                              .parts = {{PatternNode::Kind::characters, complement({})}},
                              .max = PatternNode::kEndless};
  std::vector<std::vector<Move>> moves_;
  std::map<std::pair<const PatternNode*, bool>, StringAutomaton> lookaheads_;
};

}  // namespace

std::optional<StringAutomaton> compile_pattern(std::string_view pattern, Leaning leaning, WorkLimit& work) {
  if (pattern.size() > kMaxPatternBytes) return std::nullopt;
  work.spend(pattern.size());
  try {
    return PatternCompiler(work).search(parse_pattern(pattern, leaning));
  } catch (const UnsupportedPattern&) {
    return std::nullopt;
  }
}

std::optional<LimitedPattern> split_off_length(std::string_view pattern) {
  constexpr std::string_view kStart = "^(?=.{";
  if (!pattern.starts_with(kStart) || pattern.find('|') != std::string_view::npos) return std::nullopt;
  const char* end = pattern.data() + pattern.size();
  uint32_t min = 0;
  uint32_t max = 0;
  const auto after_min = std::from_chars(pattern.data() + kStart.size(), end, min);
  if (after_min.ec != std::errc() || after_min.ptr == end || *after_min.ptr != ',') return std::nullopt;
  const auto after_max = std::from_chars(after_min.ptr + 1, end, max);
  const std::string_view rest(after_max.ptr, end);
  // A pattern for host names allows a dot beyond the limit.
  if (after_max.ec != std::errc() || !(rest.starts_with("}$)") || rest.starts_with("}\\.?$)"))) return std::nullopt;
  return LimitedPattern{std::string(kStart).append(std::to_string(min)).append(",").append(rest), max};
}

}  // namespace lowbit
