#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/memory.h"
#include "model/adapter_mask.h"
#include "ops/linear.h"

namespace lowbit {

/// A LoRA adapter: a low-rank branch for some of a stack's matrices, which adds B (A x) to their products. Its scale is
/// multiplied into B.
struct Adapter {
  std::string name;
  /// By Projections::index, and then by linear. Null where it leaves a matrix as it is.
  std::vector<std::vector<std::unique_ptr<const LowRankBranch>>> branches{};
  std::vector<Buffer> tiles{};
};

}  // namespace lowbit
