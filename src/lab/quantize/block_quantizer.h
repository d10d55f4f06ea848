#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lab/quantize/calibration.h"
#include "lab/quantize/gptq.h"
#include "lab/quantize/quantize.h"
#include "lab/quantize/revision.h"

namespace lowbit {

/// Takes a model's blocks through a recipe, from the first to the last.
class BlockQuantizer {
 public:
  /// `ranges` is needed only to smooth or to record scales.
  BlockQuantizer(const ModelReader& reader, const Recipe& recipe, const CalibrationTokens& tokens,
                 ActivationRanges ranges, Revision& revision);

  void quantize(FloatBlock& block);

 private:
  /// A tensor's matrices, rounded so far. Those of stacked experts come one expert at a time.
  struct RoundedTensor {
    std::vector<FloatMatrix> parts{};
    EncodedRows rows{};
    std::optional<LowRankFactors> factors{};
  };
  /// The calibration tokens where they enter some projections.
  struct Inputs {
    Matrix quantized;  ///< Through the model as it has been quantized so far.
    Matrix original;   ///< Through the original. Empty if that is no guide.
  };

  void smooth(FloatBlock& block);
  void record_scales(FloatBlock& block);
  void quantize_with_feedback(FloatBlock& block);
  Gptq prepare_gptq(const FloatProjections& projections, const Inputs& inputs, bool writes_residual);
  Floats input_drift(const FloatProjections& projections, const Inputs& inputs);
  Floats residual_drift(const FloatProjections& projections, const Inputs& inputs, std::span<const float> weights);
  /// Rounds to nearest without `gptq`. With `tiles`, the projections can then run as they were rounded.
  void round(const FloatProjections& projections, const Gptq* gptq, TrialTiles* tiles);
  EncodedRows encode(const Matrix& weights, const Format& format, const Gptq* gptq);
  void store_rounded();

  const ModelReader& reader_;
  const Recipe& recipe_;
  ActivationRanges ranges_;
  Revision& revision_;
  ComputeContext compute_;
  /// GPTQ's tokens, on their way through the quantized model and through the original.
  std::optional<CalibrationPass> pass_;
  std::optional<CalibrationPass> original_pass_;
  Floats original_residual_;  ///< Before the present block.
  Buffer drift_, window_;
  std::vector<RoundedTensor> rounded_;
};

}  // namespace lowbit
