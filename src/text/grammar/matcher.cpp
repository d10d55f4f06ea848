#include "text/grammar/matcher.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"

namespace lowbit {
namespace {

// The limit per state bounds memory, and stops left recursion. The limit per allowance bounds time.
constexpr size_t kMaxStepsPerState = 1'000'000;
constexpr size_t kMaxStepsPerAllowance = 20'000'000;
constexpr size_t kMaxRememberedBytes = size_t{16} << 20;
// Bounds the call stack. Below this many frames, stacks are joined without a look at what they share.
constexpr size_t kMaxMergeDepth = 200;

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
    for (std::vector<Stack> missing{top}; !missing.empty();) {
      const Stack stack = missing.back();
      Frame frame = other.frames_[stack];
      if (ours.contains(stack)) {
        missing.pop_back();
      } else if (!ours.contains(frame.below)) {
        missing.push_back(frame.below);
      } else if (frame.node == kFork && !ours.contains(frame.position)) {
        missing.push_back(frame.position);
      } else {
        frame.below = ours.at(frame.below);
        if (frame.node == kFork) frame.position = ours.at(frame.position);
        ours.emplace(stack, push(frame));
      }
    }
    stacks.push_back(ours.at(top));
  }
  return intern(std::move(stacks));
}

void GrammarMatcher::forget(std::span<State> kept) {
  GrammarMatcher fresh(grammar_);
  for (State& state : kept) state = fresh.adopt(*this, state);
  fresh.steps_ = steps_;
  fresh.kept_bytes_ = fresh.footprint();
  fresh.is_full_ = false;
  *this = std::move(fresh);
}

size_t GrammarMatcher::footprint() const {
  constexpr size_t kBytesPerFrame = 64;
  return (frames_.size() + merged_.size()) * kBytesPerFrame + stacks_in_lists_ * 2 * sizeof(Stack) +
         transitions_.size() * sizeof(State);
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
  return expand(std::move(moved));
}

// A node's last child replaces its frame, which keeps the stacks of right-recursive rules short.
GrammarMatcher::State GrammarMatcher::expand(std::vector<Stack> pending) {
  std::vector<Stack> ready;
  std::vector<Stack> committed;
  ++expansions_;
  last_step_ = std::min(steps_ + kMaxStepsPerState, kMaxStepsPerAllowance);
  const auto enter = [&](uint32_t child, Stack below) { pending.push_back(push({child, 0, below})); };
  const auto counting = [&](uint32_t child, uint32_t count, Stack below) {
    const auto kind = count == 0 ? Grammar::Kind::choice : grammar_->node(child).kind;
    return Frame{child, kind == Grammar::Kind::choice || kind == Grammar::Kind::counted ? count : 0, below};
  };
  while (!pending.empty()) {
    take_steps(1);
    const Stack stack = pending.back();
    pending.pop_back();
    if (std::exchange(last_visit_[stack], expansions_) == expansions_ || stack == kEmptyStack) continue;

    const Frame top = frames_[stack];
    if (top.node == kFork) {
      pending.insert(pending.end(), {top.position, top.below});
      continue;
    }
    const Grammar::Node& node = grammar_->node(top.node);
    switch (node.kind) {
      case Grammar::Kind::text:
      case Grammar::Kind::byte:
        ready.push_back(stack);
        break;
      case Grammar::Kind::choice:
        for (const uint32_t child : node.children) pending.push_back(push(counting(child, top.position, top.below)));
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
      case Grammar::Kind::counted:
        if (top.position <= node.max)
          enter(node.children[0], push(counting(node.children[1], top.position + 1, top.below)));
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
  ready = merge_equal_tops(std::move(ready), 0);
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
    if (done != 0 && node.children.back() == Grammar::kAbsent) continue;
    const Stack member = push({node.children[index], 0, push({top.node, done | bit, top.below})});
    pending.push_back(done == 0 ? member : push({node.children.back(), 0, member}));
  }
}

/// The result is sorted by its top frames. None of `stacks` is a fork.
std::vector<GrammarMatcher::Stack> GrammarMatcher::merge_equal_tops(std::vector<Stack> stacks, size_t depth) {
  const auto top_of = [&](Stack stack) {
    return std::tuple(stack == kEmptyStack, frames_[stack].node, frames_[stack].position);
  };
  std::sort(stacks.begin(), stacks.end(), [&](Stack a, Stack b) { return top_of(a) < top_of(b); });
  size_t kept = 0;
  for (size_t begin = 0, end = 0; begin < stacks.size(); begin = end) {
    while (end < stacks.size() && top_of(stacks[end]) == top_of(stacks[begin])) ++end;
    Stack stack = stacks[begin];
    if (end > begin + 1 && stack != kEmptyStack) {
      std::vector<Stack> belows(end - begin);
      for (size_t i = begin; i < end; ++i) belows[i - begin] = frames_[stacks[i]].below;
      Frame top = frames_[stack];
      top.below = merge(std::move(belows), depth + 1);
      stack = push(top);
    }
    stacks[kept++] = stack;
  }
  stacks.resize(kept);
  return stacks;
}

/// One stack that stands for all of these.
GrammarMatcher::Stack GrammarMatcher::merge(std::vector<Stack> stacks, size_t depth) {
  std::sort(stacks.begin(), stacks.end());
  stacks.erase(std::unique(stacks.begin(), stacks.end()), stacks.end());
  if (stacks.size() == 1) return stacks[0];
  if (const auto known = merged_.find(stacks); known != merged_.end()) return known->second;

  std::vector<Stack> branches;
  for (Stack stack : stacks) {
    for (; frames_[stack].node == kFork; stack = frames_[stack].below) branches.push_back(frames_[stack].position);
    branches.push_back(stack);
  }
  take_steps(stacks.size() + branches.size());
  if (depth < kMaxMergeDepth) branches = merge_equal_tops(std::move(branches), depth);
  Stack all = branches.back();
  for (size_t i = branches.size() - 1; i-- > 0;) all = push({kFork, branches[i], all});
  stacks_in_lists_ += stacks.size();
  merged_.emplace(std::move(stacks), all);
  return all;
}

void GrammarMatcher::take_steps(size_t count) {
  steps_ += count;
  if (steps_ > last_step_) fail("the schema or grammar is too ambiguous to follow; simplify its options and patterns");
}

GrammarMatcher::State GrammarMatcher::intern(std::vector<Stack> stacks) {
  const auto [entry, is_new] = state_of_.try_emplace(stacks, static_cast<State>(states_.size()));
  if (is_new) {
    stacks_in_lists_ += stacks.size();
    states_.push_back(std::move(stacks));
    transitions_.resize(transitions_.size() + 2 * grammar_->class_count(), kUnknown);
    is_full_ = footprint() > 2 * kept_bytes_ + kMaxRememberedBytes;
  }
  return entry->second;
}

}  // namespace lowbit
