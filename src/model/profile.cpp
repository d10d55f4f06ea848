#include "model/profile.h"

#include <algorithm>

namespace lowbit {

Cost& Cost::operator+=(const Cost& other) {
  seconds += other.seconds;
  demand += other.demand;
  return *this;
}

Cost Profile::total() const {
  Cost sum;
  for (const auto& [name, cost] : operations) sum += cost;
  return sum;
}

void Profiler::start() {
  if (profile_ != nullptr) last_ = std::chrono::steady_clock::now();
}

void Profiler::charge(std::string_view operation, const Demand& demand) {
  const auto began = std::exchange(last_, std::chrono::steady_clock::now());
  auto& operations = profile_->operations;
  auto entry = std::ranges::find_if(operations, [&](const auto& known) { return known.first == operation; });
  if (entry == operations.end()) entry = operations.insert(entry, {operation, {}});
  entry->second += {std::chrono::duration<double>(last_ - began).count(), demand};
}

}  // namespace lowbit
