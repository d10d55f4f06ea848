#include "ops/matrix_unit.h"

#include <algorithm>
#include <bit>

namespace lowbit {

void Race::record(Time lap) {
  if (is_decided()) return;
  best_[runner()] = std::min(best_[runner()], lap);
  --laps_left_;
}

Race* MatrixUnit::race_for(Shape shape) {
  if (shape.kernel == nullptr || shape.tokens == 0) return nullptr;
  const bool is_prefill = shape.kernel->min_tokens > 1;
  if (is_prefill && shape.kernel->input.fold == 0) return nullptr;
  // Batches of about one size share a race. The laps of prefill are long enough to be steady, and dear to lose.
  shape.tokens = std::bit_floor(shape.tokens);
  return &races_.try_emplace(shape, is_prefill ? 2 : 6).first->second;
}

}  // namespace lowbit
