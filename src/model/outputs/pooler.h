#pragma once

#include <vector>

#include "kernels/kernel.h"
#include "model/outputs/embedder_spec.h"
#include "model/tensor_table.h"

namespace lowbit {

/// The output stage of an embedder or a reranker, which follows the pooling of a text's hidden states.
struct Pooler {
  struct Dense {
    const Parameter* weights;  ///< [outputs, inputs]
    const Parameter* bias;     ///< [outputs], or null
    bool has_tanh;
  };

  /// Applies the dense layers.
  std::vector<float> project(std::vector<float> pooled, const RowKernels& kernels) const;

  std::vector<Dense> dense;
  size_t outputs = 0;
};

}  // namespace lowbit
