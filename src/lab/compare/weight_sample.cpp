#include "lab/compare/weight_sample.h"

#include <algorithm>

#include "model/weights.h"

namespace lowbit {
namespace {

using WeightRows = std::vector<std::vector<float>>;
/// A factor for each row or column of a matrix; none means that all are 1.
using ChannelFactors = std::vector<float>;

/// A row's factor is fitted to this many of its weights, and so adds about that fraction to the noise.
constexpr size_t kFittedColumns = 128;

/// A matrix as products see it: scaled, and with its low-rank branch.
class EffectiveRows {
 public:
  explicit EffectiveRows(const Linear& linear) : linear_(linear) {
    if (const auto& branch = linear.epilogue().branch) {
      const PackedMatrix& v = branch->v.weights();
      for (size_t row = 0; row < v.outputs; ++row) v_.push_back(decoded(v, row));
    }
  }

  /// The start of each of up to `count` evenly spaced rows.
  WeightRows take(size_t count, size_t columns = SIZE_MAX) const {
    const size_t outputs = linear_.weights().outputs;
    WeightRows rows(std::min(count, outputs));
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = start_of(i * outputs / rows.size(), columns);
    return rows;
  }

 private:
  static std::vector<float> decoded(const PackedMatrix& matrix, size_t row) {
    std::vector<float> values(matrix.inputs);
    matrix.decode_row(row, values.data());
    return values;
  }

  std::vector<float> start_of(size_t row, size_t columns) const {
    const std::vector<float> whole = decoded(linear_.weights(), row);
    std::vector<float> values(std::min(columns, whole.size()));
    for (size_t i = 0; i < values.size(); ++i) values[i] = whole[i] * linear_.epilogue().scale;
    if (v_.empty()) return values;
    const std::vector<float> u = decoded(linear_.epilogue().branch->u.weights(), row);
    for (size_t rank = 0; rank < u.size(); ++rank) {
      for (size_t i = 0; i < values.size(); ++i) values[i] += u[rank] * v_[rank][i];
    }
    return values;
  }

  const Linear& linear_;
  WeightRows v_;
};

float factor_at(const ChannelFactors& factors, size_t index) {
  return factors.empty() ? 1 : factors[index];
}

/// What smoothing took out of a norm, it put into the columns that follow.
ChannelFactors factors_from_norm(const Norm& before, const Norm& after) {
  ChannelFactors factors(before.size());
  for (size_t i = 0; i < factors.size(); ++i) factors[i] = after[i] != 0 ? before[i] / after[i] : 1;
  return factors;
}

/// What it took out of a matrix's rows is recorded nowhere, so it is found by least squares.
ChannelFactors fit_row_factors(const WeightRows& before, const ChannelFactors& columns, const Linear& after) {
  const WeightRows rounded = EffectiveRows(after).take(SIZE_MAX, kFittedColumns);
  ChannelFactors factors(before.size());
  for (size_t row = 0; row < before.size(); ++row) {
    double product = 0;
    double energy = 0;
    for (size_t i = 0; i < before[row].size(); ++i) {
      const double exact = before[row][i] * factor_at(columns, i);
      product += exact * rounded[row][i];
      energy += exact * exact;
    }
    factors[row] = product > 0 ? static_cast<float>(product / energy) : 1;
  }
  return factors;
}

/// The columns' factors that undo those of the rows before them. Each head of rows feeds `group` heads of columns.
ChannelFactors inverse_factors(const ChannelFactors& rows, size_t head_size, size_t group) {
  ChannelFactors columns(rows.size() * group);
  for (size_t i = 0; i < columns.size(); ++i) columns[i] = 1 / rows[i / head_size / group * head_size + i % head_size];
  return columns;
}

struct MatrixFactors {
  ChannelFactors rows{};
  ChannelFactors columns{};
};
using LayerFactors = std::array<MatrixFactors, kLayerLinears.size()>;

Noise matrix_noise(WeightRows exact, const MatrixFactors& factors, const Linear& other) {
  const WeightRows rounded = EffectiveRows(other).take(exact.size());
  Noise noise;
  for (size_t row = 0; row < exact.size(); ++row) {
    const float row_factor = factor_at(factors.rows, row * other.weights().outputs / exact.size());
    for (size_t i = 0; i < exact[row].size(); ++i) exact[row][i] *= row_factor * factor_at(factors.columns, i);
    noise.add(exact[row], rounded[row]);
  }
  return noise;
}

}  // namespace

struct WeightSample::Layer {
  /// How another model has scaled each matrix, in the order of kLayerLinears.
  LayerFactors smoothing_of(const LayerWeights& other, const ModelSpec& spec) const {
    const ChannelFactors attention = factors_from_norm(attention_norm, other.attention_norm);
    const ChannelFactors ffn = factors_from_norm(ffn_norm, other.ffn_norm);
    MatrixFactors value{.columns = attention};
    MatrixFactors output{.columns = factors_from_norm(attended_norm, other.attended_norm)};
    if (attended_norm.empty()) {
      value.rows = fit_row_factors(value_starts, attention, other.value);
      output.columns = inverse_factors(value.rows, spec.head_size, spec.heads / spec.kv_heads);
    }
    MatrixFactors up{.columns = ffn};
    MatrixFactors down{.columns = factors_from_norm(hidden_norm, other.hidden_norm)};
    if (hidden_norm.empty()) {
      up.rows = fit_row_factors(up_starts, ffn, other.up);
      down.columns = inverse_factors(up.rows, 1, 1);
    }
    return {{{.columns = attention}, {.columns = attention}, value, output, {.columns = ffn}, up, down}};
  }

  Norm attention_norm;
  Norm attended_norm;
  Norm ffn_norm;
  Norm hidden_norm;
  WeightRows value_starts;
  WeightRows up_starts;
  std::vector<WeightRows> matrices{};
};

WeightSample::WeightSample(const Model& model, ThreadPool& pool) : layers_(model.weights().layers.size()) {
  pool.for_each(layers_.size(), [&](size_t index, int /*worker*/) {
    const LayerWeights& layer = model.weights().layers[index];
    layers_[index] = {layer.attention_norm,
                      layer.attended_norm,
                      layer.ffn_norm,
                      layer.hidden_norm,
                      EffectiveRows(layer.value).take(SIZE_MAX, kFittedColumns),
                      EffectiveRows(layer.up).take(SIZE_MAX, kFittedColumns)};
    for (const auto matrix : kLayerLinears) {
      layers_[index].matrices.push_back(EffectiveRows(layer.*matrix).take(kRowsPerMatrix));
    }
  });
}

WeightSample::~WeightSample() = default;

Histogram WeightSample::histogram() const {
  Histogram histogram;
  for (const Layer& layer : layers_) {
    for (const WeightRows& rows : layer.matrices) {
      for (const std::vector<float>& row : rows) histogram.add(row);
    }
  }
  return histogram;
}

LayerNoise WeightSample::noise_of(const Model& other, bool smoothed, ThreadPool& pool) const {
  LayerNoise noise(layers_.size());
  pool.for_each(layers_.size(), [&](size_t index, int /*worker*/) {
    const LayerWeights& layer = other.weights().layers[index];
    const LayerFactors factors = smoothed ? layers_[index].smoothing_of(layer, other.spec()) : LayerFactors{};
    for (size_t i = 0; i < kLayerLinears.size(); ++i) {
      noise[index].push_back(matrix_noise(layers_[index].matrices[i], factors[i], layer.*kLayerLinears[i]));
    }
  });
  return noise;
}

}  // namespace lowbit
