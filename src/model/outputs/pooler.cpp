#include "model/outputs/pooler.h"

#include <utility>

#include "base/exact_math.h"

namespace lowbit {

std::vector<float> Pooler::project(std::vector<float> pooled, const RowKernels& kernels) const {
  for (const auto& [weights, bias, has_tanh] : dense) {
    const std::vector<float> x = std::exchange(pooled, std::vector<float>(weights->size() / pooled.size()));
    for (size_t i = 0; i < pooled.size(); ++i) {
      pooled[i] = kernels.dot(&(*weights)[i * x.size()], x.data(), x.size()) + (bias != nullptr ? (*bias)[i] : 0);
      if (has_tanh) pooled[i] = static_cast<float>(2 * exact::sigmoid(2.0 * pooled[i]) - 1);
    }
  }
  return pooled;
}

}  // namespace lowbit
