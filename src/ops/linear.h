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

/// What follows a matrix product: y = (W x) * scale + bias.
struct Epilogue {
  float scale = 1;
  std::vector<float> bias{};  ///< May be empty.
};

/// Packed weights bound to the kernels that can multiply them.
class Linear {
 public:
  Linear() = default;
  /// Float weights always meet f32 activations, and ternary ones have no groups for activations to follow.
  Linear(const PackedMatrix& weights, Epilogue epilogue, const Isa& isa, Activations activations);

  const PackedMatrix& weights() const { return weights_; }
  const Epilogue& epilogue() const { return epilogue_; }
  Activations activations() const { return activations_; }
  const MatmulKernel& kernel_for(size_t tokens) const;

 private:
  PackedMatrix weights_;
  Epilogue epilogue_;
  Activations activations_ = Activations::f32;
  std::vector<const MatmulKernel*> kernels_;
};

}  // namespace lowbit
