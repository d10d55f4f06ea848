#pragma once

#include <algorithm>

#include "base/memory.h"
#include "kernels/kernel.h"

namespace lowbit {

/// Calls one MatmulKernel directly, on one thread.
class KernelRunner {
 public:
  KernelRunner(const MatmulKernel& kernel, const float* x, size_t tokens, size_t inputs,
               Activations activations = Activations::grouped, const float* scales = nullptr)
      : kernel_(kernel), x_(x), tokens_(tokens), inputs_(inputs), activations_(activations) {
    const ActivationLayout& form = kernel.input;
    if (form.prepare == nullptr) return;
    const size_t token_bytes = form.token_bytes + kernel.layout.tiles(inputs) * form.tile_bytes;
    prepared_ = Buffer(round_up(tokens, form.block_tokens) * token_bytes);
    for (size_t first = 0; first < tokens; first += form.block_tokens) {
      const size_t per_token = scales != nullptr ? ceil_div(inputs, kFinestFold) : 0;
      form.prepare({x + first * inputs, inputs, std::min(form.block_tokens, tokens - first), inputs, activations,
                    scales + first * per_token, per_token},
                   prepared_.data() + first * token_bytes);
    }
  }

  void multiply(const std::byte* weights, size_t outputs, float* y, size_t y_stride,
                const MemoryAccess& access = {}) const {
    kernel_.multiply({weights, kernel_.layout.strip_bytes(inputs_), outputs, inputs_, tokens_, x_, inputs_,
                      activations_, prepared_.data(), y, y_stride, scratch_.data(), 1, access});
  }

 private:
  const MatmulKernel& kernel_;
  const float* x_;
  size_t tokens_;
  size_t inputs_;
  Activations activations_;
  Buffer prepared_;
  Buffer scratch_{kMatmulScratchBytes};
};

}  // namespace lowbit
