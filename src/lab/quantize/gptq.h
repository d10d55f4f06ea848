#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "formats/rounding.h"
#include "lab/quantize/dense.h"

namespace lowbit {

/// GPTQ: quantizes weights W[outputs, inputs] to minimize the error in X Wᵀ, for calibration inputs X[tokens, inputs].
class Gptq {
 public:
  /// Damping may multiply the Hessian's diagonal by up to this, which must leave it finite.
  static constexpr float kHeadroom = 0x1p16F;

  /// `hessian` is XᵀX, [inputs, inputs], summed over `tokens` tokens.
  Gptq(const Matrix& hessian, size_t tokens, const ComputeContext& compute);

  /// Adds a fraction of the least-squares update that would change the outputs X Wᵀ by D[tokens, outputs].
  /// `correlation` is XᵀD, [inputs, outputs].
  void absorb(const Matrix& correlation, const Matrix& weights) const;

  /// Writes the encoded rows to `rows`, end to end. The format must be no float, ternary or trellis.
  void quantize(const Matrix& weights, const Rounding& rounding, std::span<std::byte> rows) const;

  /// What was added to each of the Hessian's diagonal entries.
  std::span<const float> damping() const { return damping_; }

 private:
  void arrange(const Matrix& hessian, float damping);

  ComputeContext compute_;
  /// The inputs by ascending Hessian diagonal, which is the order of `factors_`. Rounding starts from the last, as in
  /// GPTQ's act-order.
  std::vector<size_t> order_;
  Floats factors_;
  /// Per input, the cost of a squared error in its weight after later weights have compensated: the pivot D[k].
  std::vector<float> importance_;
  std::vector<float> damping_;
};

/// As Gptq::quantize, where only the Hessian's diagonal is known: that guides the scales, and each weight is rounded to
/// nearest.
void quantize_by_importance(const Matrix& weights, const Rounding& rounding, std::span<const float> importance,
                            ThreadPool& pool, std::span<std::byte> rows);

}  // namespace lowbit
