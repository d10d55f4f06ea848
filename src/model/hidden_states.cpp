#include "model/hidden_states.h"

#include <cstdint>

namespace lowbit {

void HiddenStates::add(size_t sequence, size_t position, std::span<const float> state) {
  if (most_ == 0) return;
  Run& run = runs_[sequence];
  if (position != run.end()) run = {position};
  run.states.emplace_back(state.begin(), state.end());
  if (run.states.size() <= most_) return;
  run.states.pop_front();
  ++run.first;
}

void HiddenStates::rewind(size_t sequence, size_t length) {
  const auto found = runs_.find(sequence);
  if (found == runs_.end()) return;
  if (Run& run = found->second; length <= run.first) {
    runs_.erase(found);
  } else if (length < run.end()) {
    run.states.resize(length - run.first);
  }
}

std::span<const float> HiddenStates::at(size_t sequence, size_t position) const {
  if (position < first(sequence)) return {};
  const Run& run = runs_.at(sequence);
  return position < run.end() ? run.states[position - run.first] : std::span<const float>();
}

size_t HiddenStates::first(size_t sequence) const {
  const auto found = runs_.find(sequence);
  return found == runs_.end() ? SIZE_MAX : found->second.first;
}

size_t HiddenStates::bytes() const {
  size_t floats = 0;
  for (const auto& [sequence, run] : runs_) {
    if (!run.states.empty()) floats += run.states.size() * run.states.front().size();
  }
  return floats * sizeof(float);
}

}  // namespace lowbit
