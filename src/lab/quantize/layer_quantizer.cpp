#include "lab/quantize/layer_quantizer.h"

#include <algorithm>

#include "formats/catalog.h"
#include "lab/quantize/smoothing.h"
#include "model/load/tensor_suffixes.h"

namespace lowbit {
namespace {

/// The projections of each tensor: several where they are stacked.
std::vector<std::span<const DenseProjection>> by_tensor(const Stage& stage) {
  std::vector<std::span<const DenseProjection>> tensors;
  for (const DenseProjection& projection : stage.projections) {
    if (projection.planned->rows.first == 0) {
      tensors.emplace_back(&projection, 1);
    } else {
      tensors.back() = {tensors.back().data(), tensors.back().size() + 1};
    }
  }
  return tensors;
}

float largest_of(std::span<const float> values) {
  return largest_magnitude(values.data(), values.size());
}

/// The original runs in 8 bits, so it is a guide only for weights that are well short of that.
bool has_coarse_weights(const ModelPlan& plan) {
  return std::ranges::any_of(plan.matrices, [&](const PlannedMatrix& matrix) {
    const Planes& codes = matrix.format->encoding->codes;
    return !matrix.format->is_float() && codes.low_bits + codes.high_bits < 8 && plan.is_in_layer(matrix);
  });
}

/// An error in the residual matters in proportion to the residual, since every reader normalizes it. Counted as they
/// are, a few tokens with huge values would decide everything.
std::vector<float> token_weights(const Matrix& residual) {
  constexpr float kLeastSquare = 1e-6F;
  std::vector<float> weights(residual.rows);
  for (size_t row = 0; row < residual.rows; ++row) {
    const float sum = dot_product(residual[row], residual[row], residual.columns);
    weights[row] = 1 / (sum / static_cast<float>(residual.columns) + kLeastSquare);
  }
  return weights;
}

/// to = a - b
void subtract(const Matrix& a, const Matrix& b, const Matrix& to, ThreadPool& pool) {
  pool.for_each(to.rows, [&](size_t row, int /*worker*/) {
    for (size_t i = 0; i < to.columns; ++i) to[row][i] = a[row][i] - b[row][i];
  });
}

}  // namespace

LayerQuantizer::LayerQuantizer(const ModelReader& reader, const Recipe& recipe, const CalibrationTokens& tokens,
                               Revision& revision)
    : reader_(reader), recipe_(recipe), revision_(revision), processor_(reader.processor()) {
  if (!recipe.methods.gptq) return;
  states_.emplace(reader, tokens);
  if (has_coarse_weights(reader.plan())) true_states_.emplace(reader, tokens);
}

void LayerQuantizer::quantize(size_t index, LayerRanges ranges) {
  DenseLayer layer = reader_.read_layer(index);
  if (recipe_.methods.smooth()) {
    smooth_layer(layer, ranges, recipe_, reader_.plan().spec);
    for (const Stage& stage : layer.stages) {
      revision_.replace_norm(stage.norm);
      for (const auto parts : by_tensor(stage)) revision_.replace_bias(parts);
    }
  }
  if (recipe_.records_scales) record_scales(layer, ranges);
  for (size_t stage = 0; stage < kStageCount; ++stage) {
    if (recipe_.methods.gptq) {
      quantize_with_feedback(layer, stage);
    } else {
      quantize_stage(layer.stages[stage], nullptr);
    }
  }
}

void LayerQuantizer::record_scales(const DenseLayer& layer, const LayerRanges& ranges) {
  const auto record = [&](const DenseProjection& beside, std::string_view suffix, float top,
                          std::span<const float> largest) {
    revision_.set_scale(*beside.planned->rows.tensor, suffix, RowScale{.top = top}.scale_for(largest_of(largest)));
  };
  for (size_t stage = 0; stage < kStageCount; ++stage) {
    for (const auto parts : by_tensor(layer.stages[stage])) {
      record(parts[0], kInputScaleSuffix, formats::kNvFp4Calibrated.row_scale.top, ranges.inputs[stage]);
    }
  }
  const std::vector<DenseProjection>& projections = layer.stages[kQueryKeyValue].projections;
  record(projections[1], kKeyScaleSuffix, kCacheScaleTop, ranges.keys);
  record(projections[2], kValueScaleSuffix, kCacheScaleTop, ranges.values);
}

void LayerQuantizer::quantize_with_feedback(const DenseLayer& layer, size_t index) {
  const Stage& stage = layer.stages[index];
  const Matrix input = states_->enter(layer, index);
  const std::vector<float> weights = writes_residual(index) ? token_weights(states_->residual()) : std::vector<float>();
  const Gptq gptq = [&] {
    const Floats hessian = transposed_product(input, input, processor_, weights);
    for (size_t k = 0; k < hessian.rows; ++k) check_activations(hessian[k][k] * Gptq::kHeadroom, stage);
    return Gptq(hessian, input.rows, processor_);
  }();
  if (true_states_) {
    const Floats correlation = drift_correlation(stage, index, input, true_states_->enter(layer, index), weights);
    true_states_->leave(layer, index, StageLinears(stage, processor_));
    size_t first = 0;
    for (const DenseProjection& projection : stage.projections) {
      const size_t count = projection.weights.rows;
      if (!projection.is_frozen()) gptq.absorb(correlation.column_range(first, count), projection.weights);
      first += count;
    }
  }
  states_->leave(layer, index, quantize_stage(stage, &gptq));
}

/// XᵀD, where D is what a stage's outputs lack through the errors of those before it, were its own weights exact.
Floats LayerQuantizer::drift_correlation(const Stage& stage, size_t index, const Matrix& input,
                                         const Matrix& true_input, std::span<const float> weights) {
  const Matrix drift = matrix_in(drift_, input.rows, states_->residual().columns);
  if (!writes_residual(index)) {
    // These stages have more outputs than inputs, so the weights come in last.
    subtract(true_input, input, drift, processor_.pool);
    Floats correlation(input.columns, stage.weights.rows);
    add_product(transposed_product(input, drift, processor_), transposed(stage.weights), 1, correlation, processor_);
    return correlation;
  }
  StageLinears unbiased(processor_);
  unbiased.add_fine({stage.projections[0].planned, stage.weights, {}});
  Multiplier multiplier(processor_.isa, processor_.pool);
  const Matrix window = matrix_in(window_, states_->window(), input.columns);
  for (size_t first = 0; first < input.rows; first += states_->window()) {
    const size_t count = std::min(states_->window(), input.rows - first);
    subtract(true_input.row_range(first, count), input.row_range(first, count), window.first_rows(count),
             processor_.pool);
    multiplier.multiply(window.first_rows(count), {{unbiased[0], drift.row_range(first, count)}});
  }
  // What is added to the residual as it is can also make up for the residual's own drift.
  if (stage.post_norm.empty()) {
    processor_.pool.for_each(drift.rows, [&](size_t row, int /*worker*/) {
      add_multiple(true_states_->residual()[row], 1, drift.columns, drift[row]);
      add_multiple(states_->residual()[row], -1, drift.columns, drift[row]);
    });
  }
  return transposed_product(input, drift, processor_, weights);
}

StageLinears LayerQuantizer::quantize_stage(const Stage& stage, const Gptq* gptq) {
  StageLinears linears(processor_);
  for (const auto parts : by_tensor(stage)) {
    if (parts[0].is_frozen()) {
      for (size_t i = 0; i < parts.size() && gptq != nullptr; ++i) linears.add_fine(parts[i]);
      continue;
    }
    const SourceRows& last = parts.back().planned->rows;
    const Matrix weights = parts[0].weights.first_rows(last.first + last.count);
    std::optional<LowRankFactors> factors;
    if (recipe_.methods.svdquant) factors = take_low_rank(weights, recipe_.rank, processor_);
    const LowRankFactors* branch = factors ? &*factors : nullptr;
    const EncodedRows rows = round(weights, *parts[0].planned->format, gptq);
    revision_.replace_matrix(parts, rows, branch);
    for (size_t i = 0; i < parts.size() && gptq != nullptr; ++i) {
      linears.add(parts[i], rows, parts[i].planned->rows.first, branch);
    }
  }
  return linears;
}

EncodedRows LayerQuantizer::round(const Matrix& weights, const Format& format, const Gptq* gptq) {
  std::vector<float> largest;
  if (format.scales_whole_tensors()) widen_ranges(weights, largest);
  const Rounding rounding = Rounding::of_tensor(format, largest_of(largest));
  if (gptq == nullptr || format.is_float()) return encode_rows(weights, rounding, processor_.pool);
  EncodedRows rows{&format, weights.columns};
  rows.bytes.resize(weights.rows * rows.row_bytes());
  gptq->quantize(weights, rounding, rows.bytes);
  return rows;
}

}  // namespace lowbit
