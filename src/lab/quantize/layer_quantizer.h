#pragma once

#include <optional>
#include <span>

#include "lab/quantize/calibration.h"
#include "lab/quantize/gptq.h"
#include "lab/quantize/hidden_states.h"
#include "lab/quantize/quantize.h"
#include "lab/quantize/revision.h"

namespace lowbit {

/// Takes a model's layers through a recipe, from the first to the last.
class LayerQuantizer {
 public:
  LayerQuantizer(const ModelReader& reader, const Recipe& recipe, const CalibrationTokens& tokens, Revision& revision);

  /// `ranges` is needed only to smooth or to record scales.
  void quantize(size_t index, LayerRanges ranges);

 private:
  void record_scales(const DenseLayer& layer, const LayerRanges& ranges);
  void quantize_with_feedback(const DenseLayer& layer, size_t index);
  Floats drift_correlation(const Stage& stage, size_t index, const Matrix& input, const Matrix& true_input,
                           std::span<const float> weights);
  /// Rounds to nearest without `gptq`. With it, returns the stage as it will run.
  StageLinears quantize_stage(const Stage& stage, const Gptq* gptq);
  EncodedRows round(const Matrix& weights, const Format& format, const Gptq* gptq);

  const ModelReader& reader_;
  const Recipe& recipe_;
  Revision& revision_;
  Processor processor_;
  /// GPTQ's tokens, on their way through the quantized model and through the original.
  std::optional<HiddenStates> states_;
  std::optional<HiddenStates> true_states_;
  Buffer drift_, window_;
};

}  // namespace lowbit
