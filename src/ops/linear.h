#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "kernels/isa.h"
#include "ops/packed_matrix.h"

namespace lowbit {

std::string_view to_string(Activations activations);

/// The layout in which an instruction set's kernels want an encoding.
Layout layout_for(const Isa& isa, const Encoding& encoding);

/// Packed weights bound to the kernels that can multiply them: y = W x + b.
class Linear {
 public:
  Linear() = default;
  /// Float weights always meet f32 activations. `bias` may be empty.
  Linear(const PackedMatrix& weights, std::vector<float> bias, const Isa& isa, Activations activations);

  const PackedMatrix& weights() const { return weights_; }
  const std::vector<float>& bias() const { return bias_; }
  const MatmulKernel& kernel_for(size_t tokens) const;

 private:
  PackedMatrix weights_;
  std::vector<float> bias_;
  std::vector<const MatmulKernel*> kernels_;
};

}  // namespace lowbit
