#include "ops/hadamard.h"

#include <bit>
#include <cmath>

namespace lowbit {

void hadamard_rotate(std::span<float> values) {
  if (values.empty()) return;
  const size_t block = size_t{1} << std::countr_zero(values.size());
  for (size_t half = 1; half < block; half *= 2) {
    for (size_t first = 0; first < values.size(); first += 2 * half) {
      for (size_t i = first; i < first + half; ++i) {
        const float sum = values[i] + values[i + half];
        values[i + half] = values[i] - values[i + half];
        values[i] = sum;
      }
    }
  }
  const float factor = 1 / std::sqrt(static_cast<float>(block));
  for (float& value : values) value *= factor;
}

}  // namespace lowbit
