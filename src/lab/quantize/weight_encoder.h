#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lab/quantize/gptq.h"
#include "lab/quantize/trellis_gptq.h"
#include "lab/quantize/trial_tiles.h"

namespace lowbit {

/// Encodes the matrices that share one input, as well as what is known of that input allows.
class WeightEncoder {
 public:
  /// Knows nothing, and rounds to nearest.
  explicit WeightEncoder(const ComputeContext& compute) : compute_(compute) {}
  /// Knows each input's mean square, up to a factor.
  WeightEncoder(std::span<const float> importance, const ComputeContext& compute);
  /// Knows XᵀX, summed over `tokens` tokens, and so uses GPTQ.
  WeightEncoder(Floats hessian, size_t tokens, const ComputeContext& compute);

  const std::optional<Gptq>& gptq() const { return gptq_; }

  /// Shows it rows that it will encode. If it is shown any, a trellis gets channel scales that suit them.
  void survey(const Matrix& weights);

  EncodedRows encode(const Matrix& weights, const Rounding& rounding);

 private:
  void choose_channel_scales();
  void encode_in_trellis(const Matrix& weights, EncodedRows& rows);

  ComputeContext compute_;
  Floats hessian_;
  std::optional<Gptq> gptq_;
  std::optional<TrellisGptq> trellis_gptq_;
  std::vector<float> energies_;  ///< By input, with damping. Empty if nothing is known.
  std::vector<double> column_squares_;
  ChannelScales channel_scales_;
};

}  // namespace lowbit
