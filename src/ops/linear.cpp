#include "ops/linear.h"

#include <utility>

#include "base/error.h"

namespace lowbit {

std::string_view to_string(Activations activations) {
  return activations == Activations::f32 ? "f32" : "int8";
}

Layout layout_for(const Isa& isa, const Encoding& encoding) {
  for (const MatmulKernel& kernel : isa.matmuls()) {
    if (kernel.layout.encoding == &encoding) return kernel.layout;
  }
  fail("the {} kernels do not cover the encoding {}; try --isa portable", isa.name, encoding.name);
}

Linear::Linear(const PackedMatrix& weights, std::vector<float> bias, const Isa& isa, Activations activations)
    : weights_(weights), bias_(std::move(bias)) {
  if (weights.format->is_float()) activations = Activations::f32;
  for (const MatmulKernel& kernel : isa.matmuls()) {
    if (kernel.layout == weights.layout && kernel.input.activations == activations) kernels_.push_back(&kernel);
  }
  if (kernels_.empty()) {
    fail("no {} kernel multiplies {} by {} activations", isa.name, to_string(weights.layout), to_string(activations));
  }
}

const MatmulKernel& Linear::kernel_for(size_t tokens) const {
  const MatmulKernel* best = kernels_.front();
  for (const MatmulKernel* kernel : kernels_) {
    if (kernel->min_tokens <= tokens) best = kernel;
  }
  return *best;
}

}  // namespace lowbit
