#include "lab/quantize/weight_encoder.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "base/exact_math.h"
#include "base/float16.h"
#include "formats/magnitude.h"

namespace lowbit {

WeightEncoder::WeightEncoder(std::span<const float> importance, const ComputeContext& compute) : compute_(compute) {
  const float largest = largest_magnitude(importance.data(), importance.size());
  // An expert that the text never reached has only zeros.
  if (largest == 0) return;
  for (const float square : importance) energies_.push_back(square / largest);
  std::vector<float> sorted = energies_;
  std::ranges::sort(sorted);
  for (float& energy : energies_) energy += std::max(0.05F * sorted[sorted.size() / 2], 1e-12F);
}

WeightEncoder::WeightEncoder(Floats hessian, size_t tokens, const ComputeContext& compute)
    : compute_(compute), hessian_(std::move(hessian)), gptq_(std::in_place, hessian_, tokens, compute) {
  for (size_t i = 0; i < hessian_.rows; ++i) energies_.push_back(hessian_[i][i] + gptq_->damping()[i]);
}

void WeightEncoder::survey(const Matrix& weights) {
  if (energies_.empty()) return;
  column_squares_.resize(weights.columns);
  for (size_t row = 0; row < weights.rows; ++row) {
    for (size_t i = 0; i < weights.columns; ++i) column_squares_[i] += double{weights[row][i]} * weights[row][i];
  }
}

/// After rotation, the error of rounding is about Σ (weights / scale)² times Σ (inputs * scale)², which is least with
/// scale⁴ = weights² / inputs². GPTQ makes up for much of a large input's error, and does best with half that power of
/// the inputs. The scales are f16, with a geometric mean of 1.
void WeightEncoder::choose_channel_scales() {
  constexpr double kMostLog = 4;
  const double least = std::max(std::ranges::max(column_squares_) * 1e-8, 1e-60);
  std::vector<double> logs;
  double mean = 0;
  for (size_t i = 0; i < energies_.size(); ++i) {
    logs.push_back(0.25 * exact::log(column_squares_[i] + least) - (gptq_ ? 0.125 : 0.25) * exact::log(energies_[i]));
    mean += logs.back() / static_cast<double>(energies_.size());
  }
  std::vector<float> scales;
  scales.reserve(logs.size());
  for (const double log : logs)
    scales.push_back(
        f16_to_f32(f32_to_f16(static_cast<float>(exact::exp(std::clamp(log - mean, -kMostLog, kMostLog))))));
  channel_scales_ = std::make_shared<const std::vector<float>>(std::move(scales));
}

void WeightEncoder::encode_in_trellis(const Matrix& weights, EncodedRows& rows) {
  if (!channel_scales_ && !column_squares_.empty()) choose_channel_scales();
  rows.channel_scales = channel_scales_;
  const std::vector<float> scales = channel_scales_ ? *channel_scales_ : std::vector<float>(weights.columns, 1);
  if (gptq_) {
    const size_t lag = rows.format->encoding->trellis.lag();
    if (!trellis_gptq_ || trellis_gptq_->lag() != lag)
      trellis_gptq_.emplace(hessian_, gptq_->damping(), scales, lag, compute_);
    return trellis_gptq_->quantize(weights, *rows.format, rows.bytes);
  }
  compute_.pool.for_each(weights.rows, [&](size_t row, int /*worker*/) {
    std::vector<float> scaled(weights.columns);
    for (size_t i = 0; i < scaled.size(); ++i) scaled[i] = weights[row][i] / scales[i];
    rows.format->encode(scaled.data(), scaled.size(), &rows.bytes[row * rows.row_bytes()]);
  });
}

EncodedRows WeightEncoder::encode(const Matrix& weights, const Rounding& rounding) {
  if (energies_.empty() || rounding.format->is_float()) return encode_rows(weights, rounding, compute_.pool);
  EncodedRows rows{rounding.format, weights.columns};
  rows.bytes.resize(weights.rows * rows.row_bytes());
  if (rounding.format->is_trellis()) {
    encode_in_trellis(weights, rows);
  } else if (gptq_) {
    gptq_->quantize(weights, rounding, rows.bytes);
  } else {
    quantize_by_importance(weights, rounding, energies_, compute_.pool, rows.bytes);
  }
  return rows;
}

}  // namespace lowbit
