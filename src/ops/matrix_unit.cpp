#include "ops/matrix_unit.h"

#include <algorithm>

namespace lowbit {

void Race::record(Time lap) {
  if (is_decided()) return;
  best_[runner()] = std::min(best_[runner()], lap);
  ++laps_;
}

}  // namespace lowbit
