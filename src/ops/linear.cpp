#include "ops/linear.h"

#include <utility>

#include "base/error.h"

namespace lowbit {

std::string_view to_string(Activations activations) {
  constexpr std::string_view kNames[] = {"f32", "int8/group", "int8/token", "int4/token"};
  return kNames[static_cast<size_t>(activations)];
}

Layout layout_for(const Isa& isa, const Encoding& encoding) {
  for (const MatmulKernel& kernel : isa.matmuls()) {
    if (kernel.layout.encoding == &encoding) return kernel.layout;
  }
  fail("the {} kernels do not cover the encoding {}; try --isa portable", isa.name, encoding.name);
}

Linear::Linear(const PackedMatrix& weights, Epilogue epilogue, const Isa& isa, Activations activations)
    : weights_(weights), epilogue_(std::move(epilogue)), activations_(activations) {
  if (weights.format->is_float()) activations_ = Activations::f32;
  if (weights.format->is_ternary() && activations == Activations::grouped) activations_ = Activations::int8;
  for (const MatmulKernel& kernel : isa.matmuls()) {
    const bool takes_floats = kernel.input.prepare == nullptr;
    if (kernel.layout == weights.layout && takes_floats == (activations_ == Activations::f32))
      kernels_.push_back(&kernel);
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
