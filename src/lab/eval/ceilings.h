#pragma once

#include "base/thread_pool.h"
#include "model/profile.h"

namespace lowbit {

class Model;

/// What a pool's threads achieve each second when they do nothing else.
struct Ceilings {
  double bytes;
  double integer_products;
  double float_products;

  /// The part of a cost's time that its reads would take at the ceiling,
  double bandwidth_share(const Cost& cost) const;
  /// and that its products would.
  double arithmetic_share(const Cost& cost) const;
};

/// Reads the model's own weights, so that pages and caches are as a step finds them, and multiplies with the vector
/// instructions of its instruction set. It takes a second, and a dozen reads of the model.
Ceilings measure_ceilings(const Model& model, ThreadPool& pool);

}  // namespace lowbit
