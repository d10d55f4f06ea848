#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lab/quantize/calibration.h"
#include "lab/quantize/journal.h"
#include "lab/quantize/quantize.h"
#include "lab/quantize/revision.h"
#include "lab/quantize/rows_record.h"
#include "lab/quantize/weight_encoder.h"

namespace lowbit {

/// Takes a model's blocks through a recipe, from the first to the last.
class BlockQuantizer {
 public:
  /// `ranges` is needed only to smooth or to record scales.
  BlockQuantizer(const ModelReader& reader, const Recipe& recipe, const CalibrationTokens& tokens,
                 ActivationRanges ranges, Revision& revision, Journal& journal);

  void quantize(FloatBlock& block);
  /// After the last block.
  void finish(Reporter& reporter);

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
  void replay(FloatBlock& block);
  WeightEncoder encoder_by_importance(const FloatProjections& projections);
  WeightEncoder prepare_gptq(const FloatProjections& projections, const Inputs& inputs, bool writes_residual);
  Floats input_drift(const FloatProjections& projections, const Inputs& inputs);
  Floats residual_drift(const FloatProjections& projections, const Inputs& inputs, std::span<const float> weights);
  /// Without an encoder, the rows come from `record_`. With `tiles`, the projections can then run as they were rounded.
  void round(const FloatProjections& projections, WeightEncoder* encoder, TrialTiles* tiles);
  EncodedRows encode(const Matrix& weights, const Format& format, WeightEncoder* encoder);
  void store_rounded();

  const ModelReader& reader_;
  const Recipe& recipe_;
  ActivationRanges ranges_;
  Revision& revision_;
  Journal& journal_;
  RowsRecord record_;  ///< Of the present block.
  /// By a tensor's name in GGUF, how many of its experts have asked the importance matrix.
  std::map<std::string, size_t> experts_seen_;
  size_t with_importance_ = 0;
  size_t without_importance_ = 0;
  ComputeContext compute_;
  /// GPTQ's tokens, on their way through the quantized model and through the original.
  std::optional<CalibrationPass> pass_;
  std::optional<CalibrationPass> original_pass_;
  Floats original_residual_;  ///< Before the present block.
  Buffer drift_, window_;
  std::vector<RoundedTensor> rounded_;
};

}  // namespace lowbit
