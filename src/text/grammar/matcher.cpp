#include "text/grammar/matcher.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace lowbit {
namespace {

// The most parses in a state. Each can be completed, so dropping others narrows the grammar but causes no dead end.
constexpr size_t kMaxReadings = 1024;
// The limit per state bounds memory, and stops left recursion. The limit per allowance bounds time.
constexpr size_t kMaxStepsPerState = 1'000'000;
constexpr size_t kMaxStepsPerAllowance = 20'000'000;
constexpr size_t kMaxRememberedBytes = size_t{16} << 20;

}  // namespace

GrammarMatcher::GrammarMatcher(std::shared_ptr<const Grammar> grammar) : grammar_(std::move(grammar)) {
  intern({});
}

GrammarMatcher::State GrammarMatcher::start() {
  return expand({push({grammar_->root(), 0, kEmptyStack})});
}

GrammarMatcher::State GrammarMatcher::adopt(const GrammarMatcher& other, State state) {
  std::unordered_map<Stack, Stack> ours{{kEmptyStack, kEmptyStack}};
  std::vector<Stack> stacks;
  for (const Stack top : other.states_[state]) {
    std::vector<Stack> missing;
    for (Stack stack = top; !ours.contains(stack); stack = other.frames_[stack].below) missing.push_back(stack);
    for (; !missing.empty(); missing.pop_back()) {
      Frame frame = other.frames_[missing.back()];
      frame.below = ours.at(frame.below);
      ours.emplace(missing.back(), push(frame));
    }
    stacks.push_back(ours.at(top));
  }
  return intern(std::move(stacks));
}

bool GrammarMatcher::is_full() const {
  return footprint() > 2 * kept_bytes_ + kMaxRememberedBytes;
}

void GrammarMatcher::forget(std::span<State> kept) {
  GrammarMatcher fresh(grammar_);
  for (State& state : kept) state = fresh.adopt(*this, state);
  fresh.steps_ = steps_;
  fresh.kept_bytes_ = fresh.footprint();
  *this = std::move(fresh);
}

size_t GrammarMatcher::footprint() const {
  constexpr size_t kBytesPerFrame = 64;
  return frames_.size() * kBytesPerFrame + stacks_in_states_ * 2 * sizeof(Stack) + transitions_.size() * sizeof(State);
}

size_t GrammarMatcher::FrameHash::operator()(const Frame& frame) const {
  constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
  return ((frame.node * kOdd + frame.position) * kOdd + frame.below) * kOdd >> 16;
}

GrammarMatcher::Stack GrammarMatcher::push(Frame frame) {
  const auto [entry, is_new] = stack_of_.try_emplace(frame, static_cast<Stack>(frames_.size()));
  if (is_new) {
    frames_.push_back(frame);
    last_visit_.push_back(0);
  }
  return entry->second;
}

GrammarMatcher::State GrammarMatcher::find_next(State state, uint8_t byte, bool special) {
  std::vector<Stack> moved;
  steps_ += states_[state].size() / 8;
  for (const Stack stack : states_[state]) {
    if (stack == kEmptyStack) continue;
    const Frame top = frames_[stack];
    const Grammar::Node& node = grammar_->node(top.node);
    if (special && !node.takes_special) continue;
    if (node.kind == Grammar::Kind::byte) {
      if (grammar_->byte_set(node)[byte]) moved.push_back(top.below);
    } else if (static_cast<uint8_t>(node.text[top.position]) == byte) {
      moved.push_back(top.position + 1 == node.text.size() ? top.below : push({top.node, top.position + 1, top.below}));
    }
  }
  if (moved.empty()) return kRefused;
  std::reverse(moved.begin(), moved.end());
  return expand(std::move(moved));
}

// Depth first from the back of `pending`, so the order of the parses depends on the text and the grammar alone. A
// node's last child replaces its frame, which keeps the stacks of right-recursive rules short.
GrammarMatcher::State GrammarMatcher::expand(std::vector<Stack> pending) {
  std::vector<Stack> ready;
  std::vector<Stack> committed;
  ++expansions_;
  const size_t last_step = std::min(steps_ + kMaxStepsPerState, kMaxStepsPerAllowance);
  while (!pending.empty()) {
    if (++steps_ > last_step)
      fail("the schema or grammar is too ambiguous to follow; simplify its options and patterns");
    const Stack stack = pending.back();
    pending.pop_back();
    if (std::exchange(last_visit_[stack], expansions_) == expansions_ || stack == kEmptyStack) continue;

    const Frame top = frames_[stack];
    const Grammar::Node& node = grammar_->node(top.node);
    const auto enter = [&](uint32_t child, Stack below) {
      if (ready.size() < kMaxReadings) pending.push_back(push({child, 0, below}));
    };
    switch (node.kind) {
      case Grammar::Kind::text:
      case Grammar::Kind::byte:
        if (ready.size() < kMaxReadings) ready.push_back(stack);
        break;
      case Grammar::Kind::choice:
        for (size_t i = node.children.size(); i-- > 0 && ready.size() < kMaxReadings;)
          enter(node.children[i], top.below);
        break;
      case Grammar::Kind::sequence:
        if (node.children.empty()) {
          pending.push_back(top.below);
        } else {
          const bool is_last = top.position + 1 == node.children.size();
          enter(node.children[top.position], is_last ? top.below : push({top.node, top.position + 1, top.below}));
        }
        break;
      case Grammar::Kind::repeat:
        if (top.position >= node.min) pending.push_back(top.below);
        if (top.position < node.max) {
          const bool counts = node.max != Grammar::kUnbounded || top.position < node.min;
          enter(node.children[0], counts ? push({top.node, top.position + 1, top.below}) : stack);
        }
        break;
      case Grammar::Kind::any_order:
        expand_any_order(top, pending);
        break;
      case Grammar::Kind::commit:
        committed.push_back(top.below);
        break;
    }
  }
  if (!committed.empty()) return expand(std::move(committed));
  if (last_visit_[kEmptyStack] == expansions_) ready.push_back(kEmptyStack);
  return intern(std::move(ready));
}

void GrammarMatcher::expand_any_order(Frame top, std::vector<Stack>& pending) {
  const Grammar::Node& node = grammar_->node(top.node);
  const uint32_t done = top.position;
  if ((done & node.min) == node.min) pending.push_back(top.below);
  for (size_t index = node.children.size() - 1; index-- > 0;) {
    const uint32_t bit = uint32_t{1} << index;
    if (node.children[index] == Grammar::kAbsent || (done & bit & ~node.max) != 0) continue;
    const Stack member = push({node.children[index], 0, push({top.node, done | bit, top.below})});
    pending.push_back(done == 0 ? member : push({node.children.back(), 0, member}));
  }
}

GrammarMatcher::State GrammarMatcher::intern(std::vector<Stack> stacks) {
  const auto [entry, is_new] = state_of_.try_emplace(stacks, static_cast<State>(states_.size()));
  if (is_new) {
    stacks_in_states_ += stacks.size();
    states_.push_back(std::move(stacks));
    transitions_.resize(transitions_.size() + 2 * grammar_->class_count(), kUnknown);
  }
  return entry->second;
}

}  // namespace lowbit
