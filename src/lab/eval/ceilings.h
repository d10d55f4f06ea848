#pragma once

#include "base/thread_pool.h"
#include "model/profile.h"

namespace lowbit {

class Model;

/// The roofline of a pool's threads: peak bytes read and multiply-adds per second.
struct Ceilings {
  double bytes;
  double integer_products;
  double float_products;

  /// The fraction of the peak bandwidth that an operation achieved.
  double bandwidth_share(const Cost& cost) const;
  /// The fraction of the peak multiply-add rate that an operation achieved.
  double arithmetic_share(const Cost& cost) const;
};

/// Measures bandwidth on the model's own weights, so that pages and caches are as in a step, and arithmetic with its
/// instruction set's vector instructions. It takes about a second, plus 18 reads of the model.
Ceilings measure_ceilings(const Model& model, ThreadPool& pool);

}  // namespace lowbit
