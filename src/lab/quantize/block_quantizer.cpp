#include "lab/quantize/block_quantizer.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "formats/catalog.h"
#include "lab/quantize/head_quantizer.h"
#include "lab/quantize/smoothing.h"
#include "model/load/tensor_suffixes.h"
#include "ops/multiplier.h"

namespace lowbit {
namespace {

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

BlockQuantizer::BlockQuantizer(const ModelReader& reader, const Recipe& recipe, const CalibrationTokens& tokens,
                               ActivationRanges ranges, Revision& revision, Journal& journal)
    : reader_(reader),
      recipe_(recipe),
      ranges_(std::move(ranges)),
      revision_(revision),
      journal_(journal),
      compute_(reader.compute()) {
  if (!recipe.methods.gptq) return;
  pass_.emplace(reader, tokens);
  if (!has_coarse_weights(reader.plan())) return;
  original_pass_.emplace(reader, tokens);
  original_residual_ = Floats(tokens.ids.size(), reader.plan().spec.width);
}

void BlockQuantizer::quantize(FloatBlock& block) {
  if (recipe_.methods.smooth()) smooth(block);
  if (recipe_.records_scales) record_scales(block);
  record_ = {};
  if (recipe_.methods.gptq) {
    if (std::optional<std::vector<std::byte>> bytes = journal_.replay()) {
      record_ = RowsRecord(std::move(*bytes));
      return replay(block);
    }
    quantize_with_feedback(block);
    return journal_.record(record_.bytes());
  }
  for (const std::span<FloatProjections> operation : block.operations()) {
    for (const FloatProjections& projections : operation) {
      WeightEncoder encoder = encoder_by_importance(projections);
      round(projections, &encoder, nullptr);
    }
    store_rounded();
  }
}

void BlockQuantizer::finish(Reporter& reporter) {
  original_pass_.reset();
  if (recipe_.importance && with_importance_ == 0)
    fail("{} has none of this model's matrices; use the importance matrix of this model", recipe_.importance->origin());
  if (without_importance_ != 0) {
    reporter.notice(fmt::format("{} lacks {} of the {} inputs of the layers' matrices, which are rounded without it",
                                recipe_.importance->origin(), without_importance_,
                                without_importance_ + with_importance_));
  }
  const PlannedMatrix* head = reader_.plan().head();
  if (head == nullptr || !can_improve_head(*head) || (!pass_ && !recipe_.importance)) return;
  WeightEncoder encoder =
      pass_ ? encoder_for_head(reader_, pass_->residual())
            : WeightEncoder(recipe_.importance->find("output.weight", 1, head->rows.inputs()), compute_);
  quantize_head(reader_, encoder, revision_, reporter);
}

/// The matrices share their input, so an entry for any of them serves all.
WeightEncoder BlockQuantizer::encoder_by_importance(const FloatProjections& projections) {
  const ModelPlan& plan = reader_.plan();
  if (!recipe_.importance) return WeightEncoder(compute_);
  const size_t expert = experts_seen_[plan.gguf_name_of(*projections.matrices[0].planned)]++;
  for (const FloatMatrix& matrix : projections.matrices) {
    const size_t inputs = matrix.weights.columns;
    const std::span<const float> all = recipe_.importance->find(
        plan.gguf_name_of(*matrix.planned), projections.is_routed() ? plan.spec.experts.count : 1, inputs);
    if (all.empty()) continue;
    const std::span<const float> stored = all.subspan(projections.is_routed() ? expert * inputs : 0, inputs);
    std::vector<float> importance(stored.size());
    for (size_t i = 0; i < stored.size(); ++i)
      importance[i] = stored[plan.spec.recurrence.tiles_heads ? i : matrix.planned->column_tiling.gguf_index(i)];
    ++with_importance_;
    return {importance, compute_};
  }
  without_importance_ += projections.entry.is_exact ? 0 : 1;
  return WeightEncoder(compute_);
}

/// An earlier run has encoded the block, so the tokens only pass through it.
void BlockQuantizer::replay(FloatBlock& block) {
  if (original_pass_) {
    TrialTiles fine(compute_);
    fine.lend_fine(block);
    original_pass_->run_block(block.index);
  }
  TrialTiles tiles(compute_);
  for (const std::span<FloatProjections> operation : block.operations()) {
    for (const FloatProjections& projections : operation) round(projections, nullptr, &tiles);
    store_rounded();
  }
  pass_->run_block(block.index);
}

void BlockQuantizer::smooth(FloatBlock& block) {
  smooth_block(block, reader_.plan().stack->table, ranges_, recipe_);
  std::vector<const Norm*> norms;
  std::vector<FloatMatrix> matrices;
  for (const FloatProjections& projections : block.projections) {
    const Norm* norm = projections.entry.norm;
    if (norm != nullptr && std::ranges::count(norms, norm) == 0) revision_.replace_norm(*norms.emplace_back(norm));
    matrices.insert(matrices.end(), projections.matrices.begin(), projections.matrices.end());
  }
  revision_.replace_bias(matrices);
}

/// Experts share the scale of their inputs, since the text may have reached few of them.
void BlockQuantizer::record_scales(FloatBlock& block) {
  const auto record = [&](const Tensor& beside, std::string_view suffix, float top, float largest) {
    revision_.set_scale(beside, suffix, RowScale{.top = top}.scale_for(largest));
  };
  for (const std::span<FloatProjections> operation : block.operations()) {
    if (operation.front().entry.is_exact) continue;
    float largest = 0;
    std::vector<const Tensor*> tensors;
    for (const FloatProjections& projections : operation) {
      largest = std::max(largest, largest_of(ranges_.inputs[projections.entry.index]));
      for (const FloatMatrix& matrix : projections.matrices) {
        if (std::ranges::count(tensors, &matrix.tensor()) == 0) tensors.push_back(&matrix.tensor());
      }
    }
    for (const Tensor* tensor : tensors)
      record(*tensor, kInputScaleSuffix, formats::kNvFp4Calibrated.row_scale.top, largest);
  }
  const auto& caches = reader_.plan().stack->table.caches;
  for (size_t index = 0; index < caches.size(); ++index) {
    if (caches[index].block != block.index) continue;
    record(*reader_.planned(*caches[index].keys).rows.tensor, kKeyScaleSuffix, kCacheScaleTop,
           largest_of(ranges_.keys[index]));
    record(*reader_.planned(*caches[index].values).rows.tensor, kValueScaleSuffix, kCacheScaleTop,
           largest_of(ranges_.values[index]));
  }
}

/// The block runs once for each of its operations, as far as it has been quantized, and then once whole.
void BlockQuantizer::quantize_with_feedback(FloatBlock& block) {
  const size_t first = block.projections.front().entry.index;
  std::vector<Floats> originals(block.projections.size());
  if (original_pass_) {
    TrialTiles fine(compute_);
    fine.lend_fine(block);
    copy_rows(original_pass_->residual(), original_residual_);
    // The two models route a token to different experts, so an expert's rows cannot be compared.
    const auto routed = std::ranges::find_if(block.projections, &FloatProjections::is_routed);
    originals = original_pass_->collect_inputs(block.index, first, routed - block.projections.begin());
    originals.resize(block.projections.size());
  }

  TrialTiles tiles(compute_);
  for (const std::span<FloatProjections> operation : block.operations()) {
    std::vector<Floats> inputs = pass_->collect_inputs(block.index, operation.front().entry.index, operation.size());
    for (size_t i = 0; i < operation.size(); ++i) {
      const FloatProjections& projections = operation[i];
      const bool writes_residual = &projections == &block.projections.back() && !projections.is_routed();
      Floats& original = originals[projections.entry.index - first];
      WeightEncoder encoder = inputs[i].rows == 0 || projections.entry.is_exact
                                  ? WeightEncoder(compute_)
                                  : prepare_gptq(projections, {inputs[i], original}, writes_residual);
      // A trellis factors the Hessian once more, which can have the memory of these.
      inputs[i] = Floats();
      original = Floats();
      round(projections, &encoder, &tiles);
    }
    store_rounded();
  }
  pass_->run_block(block.index);
}

/// Also moves the weights so as to make up for the errors of the matrices before them.
WeightEncoder BlockQuantizer::prepare_gptq(const FloatProjections& projections, const Inputs& inputs,
                                           bool writes_residual) {
  const std::vector<float> weights = writes_residual ? token_weights(pass_->residual()) : std::vector<float>();
  Floats hessian = transposed_product(inputs.quantized, inputs.quantized, compute_, weights);
  for (size_t k = 0; k < hessian.rows; ++k)
    check_activations(hessian[k][k] * Gptq::kHeadroom, projections.matrices[0].tensor());
  WeightEncoder encoder(std::move(hessian), inputs.quantized.rows, compute_);
  if (inputs.original.rows == 0) return encoder;

  const Floats correlation =
      writes_residual ? residual_drift(projections, inputs, weights) : input_drift(projections, inputs);
  size_t first = 0;
  for (const FloatMatrix& matrix : projections.matrices) {
    if (!matrix.is_frozen())
      encoder.gptq()->absorb(correlation.column_range(first, matrix.weights.rows), matrix.weights);
    first += matrix.weights.rows;
  }
  return encoder;
}

/// XᵀD, where D is what the outputs lack through the errors before them, were these weights exact. Such projections
/// have more outputs than inputs, so the weights come in last.
Floats BlockQuantizer::input_drift(const FloatProjections& projections, const Inputs& inputs) {
  const Matrix drift = matrix_in(drift_, inputs.quantized.rows, inputs.quantized.columns);
  subtract(inputs.original, inputs.quantized, drift, compute_.pool);
  Floats correlation(drift.columns, projections.weights.rows);
  add_product(transposed_product(inputs.quantized, drift, compute_), transposed(projections.weights), 1, correlation,
              compute_);
  return correlation;
}

/// The same for a matrix that writes to the residual, with each token weighted.
Floats BlockQuantizer::residual_drift(const FloatProjections& projections, const Inputs& inputs,
                                      std::span<const float> weights) {
  const Matrix& x = inputs.quantized;
  const Matrix drift = matrix_in(drift_, x.rows, original_residual_.columns);
  TrialTiles tiles(compute_);
  const Linear unbiased = tiles.pack_fine({projections.matrices[0].planned, projections.weights, {}});
  Multiplier multiplier(compute_.isa, compute_.pool);
  for (size_t first = 0; first < x.rows; first += pass_->window()) {
    const Matrix window = matrix_in(window_, std::min(pass_->window(), x.rows - first), x.columns);
    subtract(inputs.original.row_range(first, window.rows), x.row_range(first, window.rows), window, compute_.pool);
    multiplier.multiply({{&unbiased, 1}, window, drift.row_range(first, window.rows)});
  }
  // What is added to the residual without a norm can also make up for the residual's own drift.
  const ModelPlan& plan = reader_.plan();
  if (plan.stack->blocks[projections.entry.block].post_norm->empty()) {
    compute_.pool.for_each(drift.rows, [&](size_t row, int /*worker*/) {
      add_multiple(original_residual_[row], 1 / plan.spec.residual_scale, drift.columns, drift[row]);
      add_multiple(pass_->residual()[row], -1 / plan.spec.residual_scale, drift.columns, drift[row]);
    });
  }
  return transposed_product(x, drift, compute_, weights);
}

void BlockQuantizer::round(const FloatProjections& projections, WeightEncoder* encoder, TrialTiles* tiles) {
  // A stack of experts is one tensor, and so could have only one set of channel scales.
  if (encoder != nullptr && !projections.is_routed()) encoder->survey(projections.weights);
  for (const std::span<const FloatMatrix> parts : projections.by_tensor()) {
    if (parts[0].is_frozen()) {
      for (size_t i = 0; i < parts.size() && tiles != nullptr; ++i)
        tiles->lend(projections, parts[i], tiles->pack_fine(parts[i]));
      continue;
    }
    const auto is_same = [&](const RoundedTensor& tensor) { return &tensor.parts[0].tensor() == &parts[0].tensor(); };
    const auto known = std::ranges::find_if(rounded_, is_same);
    RoundedTensor& tensor = known != rounded_.end() ? *known : rounded_.emplace_back();
    tensor.parts.insert(tensor.parts.end(), parts.begin(), parts.end());

    size_t outputs = 0;
    for (const FloatMatrix& part : parts) outputs += part.weights.rows;
    const Matrix weights = parts[0].weights.first_rows(outputs);
    // Beside an expert, which is narrow, a branch would cost about a bit for each weight.
    if (recipe_.methods.svdquant && !projections.is_routed() && !projections.entry.is_exact) {
      tensor.factors = take_low_rank(weights, recipe_.rank, compute_);
    }
    const EncodedRows rows =
        encode(weights, projections.entry.is_exact ? formats::kF32 : *parts[0].planned->format, encoder);
    tensor.rows.append(rows);

    for (size_t i = 0, first = 0; i < parts.size() && tiles != nullptr; first += parts[i++].weights.rows) {
      tiles->lend(projections, parts[i],
                  tiles->pack(parts[i], rows, first, tensor.factors ? &*tensor.factors : nullptr));
    }
  }
}

EncodedRows BlockQuantizer::encode(const Matrix& weights, const Format& format, WeightEncoder* encoder) {
  if (encoder == nullptr) return record_.take(weights, format);
  std::vector<float> largest;
  if (format.scales_whole_tensors()) widen_ranges(weights, largest);
  EncodedRows rows = encoder->encode(weights, Rounding::of_tensor(format, largest_of(largest)));
  if (recipe_.methods.gptq) record_.add(rows);
  return rows;
}

void BlockQuantizer::store_rounded() {
  for (const RoundedTensor& tensor : std::exchange(rounded_, {})) {
    revision_.replace_matrix(tensor.parts, tensor.rows, tensor.factors ? &*tensor.factors : nullptr);
  }
}

}  // namespace lowbit
