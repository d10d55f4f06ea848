#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "formats/format.h"
#include "lab/quantize/dense.h"

namespace lowbit {

/// GPTQ for the trellis formats of one lag. It works on inputs that are scaled by channel and rotated, as the kernels
/// get them, and rounds a row one trellis after another.
class TrellisGptq {
 public:
  /// The Hessian is `hessian` plus the diagonal `damping`, and is of the plain inputs. `channel_scales` is [inputs].
  TrellisGptq(const Matrix& hessian, std::span<const float> damping, std::span<const float> channel_scales, size_t lag,
              const ComputeContext& compute);

  size_t lag() const { return lag_; }

  /// Writes the encoded rows to `rows`, end to end. They stand for the weights divided by the channel scales.
  void quantize(const Matrix& weights, const Format& format, std::span<std::byte> rows) const;

 private:
  class RowBatch;

  /// An input's row and column in `factors_`. Rounding starts from the last place.
  size_t place_of(size_t input) const {
    return factors_.rows - 1 - (input % lag_ * (factors_.rows / lag_) + input / lag_);
  }
  void arrange(const Matrix& hessian, std::span<const float> damping, float more_damping);

  ComputeContext compute_;
  std::vector<float> channel_scales_;
  size_t lag_;
  Floats factors_;
};

}  // namespace lowbit
