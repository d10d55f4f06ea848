#include "model/profile.h"

#include <utility>

#include "ops/linear.h"

namespace lowbit {

Cost& Cost::operator+=(const Cost& other) {
  seconds += other.seconds;
  demand += other.demand;
  return *this;
}

Cost Profile::total() const {
  Cost sum;
  for (const Cost& cost : operations) sum += cost;
  return sum;
}

void Profiler::start() {
  if (profile_ != nullptr) last_ = std::chrono::steady_clock::now();
}

void Profiler::finish(Operation operation, size_t tokens, std::initializer_list<const Linear*> linears) {
  if (profile_ == nullptr) return;
  Demand demand;
  for (const Linear* linear : linears) demand += linear->demand(tokens);
  charge(operation, demand);
}

void Profiler::charge(Operation operation, const Demand& demand) {
  const auto began = std::exchange(last_, std::chrono::steady_clock::now());
  profile_->operations[static_cast<size_t>(operation)] +=
      {std::chrono::duration<double>(last_ - began).count(), demand};
}

}  // namespace lowbit
