#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "text/grammar/grammar.h"

namespace lowbit {

/// Runs a grammar as a lazily built deterministic automaton. A state is the list of possible parses of the text so far,
/// each a stack of unfinished nodes, as in llama.cpp's grammars. Parses with the same top are merged into one stack
/// that forks below it, so their number is bounded by the grammar and not by the text. Not thread-safe.
class GrammarMatcher {
 public:
  using State = uint32_t;
  static constexpr State kRefused = 0;

  explicit GrammarMatcher(std::shared_ptr<const Grammar> grammar);

  const std::shared_ptr<const Grammar>& grammar() const { return grammar_; }

  State start();
  /// Converts a state of another matcher, for the same grammar, to a state of this one.
  State adopt(const GrammarMatcher& other, State state);

  /// `special` says that the byte is part of a special token.
  State step(State state, uint8_t byte, bool special) {
    const size_t slot = (size_t{state} * 2 + (special ? 1 : 0)) * grammar_->class_count() + grammar_->byte_class(byte);
    if (transitions_[slot] == kUnknown) {
      const State next = find_next(state, byte, special);
      transitions_[slot] = next;
    }
    return transitions_[slot];
  }

  bool can_end(State state) const { return !states_[state].empty() && states_[state].back() == kEmptyStack; }
  bool must_end(State state) const { return can_end(state) && states_[state].size() == 1; }

  /// Resets the step budget. Building states is an Error once it has taken too many steps since the last reset.
  void renew_allowance() { steps_ = 0; }

  /// About the bytes that its states take.
  size_t footprint() const;
  /// Whether the states take enough memory that `forget` should be called.
  bool is_full() const { return is_full_; }
  /// Drops all states except `kept`, which are renumbered in place.
  void forget(std::span<State> kept);

 private:
  /// A stack is the index of its top frame. Equal stacks have equal indices, and a frame lies after those below it.
  using Stack = uint32_t;
  static constexpr Stack kEmptyStack = 0;
  static constexpr State kUnknown = ~State{0};
  /// The node of a frame that stands for two stacks: `position` and `below`.
  static constexpr uint32_t kFork = ~uint32_t{0};

  struct Frame {
    uint32_t node;
    uint32_t position;  // the bytes, parts or repeats that are done; for any_order, a bit for each member
    Stack below;

    bool operator==(const Frame&) const = default;
  };

  struct FrameHash {
    size_t operator()(const Frame& frame) const;
  };

  Stack push(Frame frame);
  State find_next(State state, uint8_t byte, bool special);
  State expand(std::vector<Stack> pending);
  void expand_any_order(Frame top, std::vector<Stack>& pending);
  std::vector<Stack> merge_equal_tops(std::vector<Stack> stacks, size_t depth);
  Stack merge(std::vector<Stack> stacks, size_t depth);
  void take_steps(size_t count);
  State intern(std::vector<Stack> stacks);

  std::shared_ptr<const Grammar> grammar_;
  std::vector<Frame> frames_{1};
  std::unordered_map<Frame, Stack, FrameHash> stack_of_;
  std::vector<uint64_t> last_visit_{0};  // by stack: the last expansion that met it
  uint64_t expansions_ = 0;
  std::map<std::vector<Stack>, Stack> merged_;
  /// Per state: the stacks whose top takes a byte, then the empty stack if the text is a whole match.
  std::vector<std::vector<Stack>> states_;
  std::map<std::vector<Stack>, State> state_of_;
  size_t stacks_in_lists_ = 0;      // in `states_` and `merged_`
  std::vector<State> transitions_;  // [state][special][byte class]
  size_t steps_ = 0;
  size_t last_step_ = 0;   // that the state being built may take
  size_t kept_bytes_ = 0;  // what the last `forget` kept
  bool is_full_ = false;
};

}  // namespace lowbit
