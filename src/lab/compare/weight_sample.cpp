#include "lab/compare/weight_sample.h"

#include <algorithm>

#include "model/stack.h"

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
  ChannelFactors factors(before.weights.size());
  for (size_t i = 0; i < factors.size(); ++i)
    factors[i] = after.weights[i] != 0 ? before.weights[i] / after.weights[i] : 1;
  return factors;
}

/// What it took out of a matrix's rows is recorded nowhere, so it is found by least squares.
ChannelFactors fit_row_factors(const WeightRows& before, const ChannelFactors& columns, const Linear& after) {
  const WeightRows rounded = EffectiveRows(after).take(before.size(), kFittedColumns);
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

struct WeightSample::Entry {
  Norm norm;
  /// The start of every row of the last matrix, if smoothing may scale those for the projections that follow.
  WeightRows row_starts;
  std::vector<WeightRows> matrices;  ///< None for a router, which is never rounded.
};

WeightSample::WeightSample(const Model& model, ThreadPool& pool) : entries_(model.stack().table.projections.size()) {
  const auto& table = model.stack().table.projections;
  pool.for_each(table.size(), [&](size_t index, int /*worker*/) {
    const Projections& projections = table[index];
    if (projections.is_exact) return;
    for (const Linear& linear : projections.linears)
      entries_[index].matrices.push_back(EffectiveRows(linear).take(kRowsPerMatrix));
    if (projections.norm != nullptr) {
      entries_[index].norm = *projections.norm;
    } else if (projections.can_rescale) {
      const Projections& source = *projections.source;
      entries_[source.index].row_starts = EffectiveRows(source.linears.back()).take(SIZE_MAX, kFittedColumns);
    }
  });
}

WeightSample::~WeightSample() = default;

Histogram WeightSample::histogram() const {
  Histogram histogram;
  for (const Entry& entry : entries_) {
    for (const WeightRows& rows : entry.matrices) {
      for (const std::vector<float>& row : rows) histogram.add(row);
    }
  }
  return histogram;
}

LayerNoise WeightSample::noise_of(const Model& other, bool smoothed, ThreadPool& pool) const {
  const auto& table = other.stack().table.projections;
  LayerNoise noise(other.spec().layers.size());
  // How the other model has scaled the columns of each row of the table, and the rows of its last matrix.
  std::vector<MatrixFactors> factors(table.size());
  const auto find_smoothing = [&](const Projections& projections) {
    const Entry& entry = entries_[projections.index];
    auto& [rows, columns] = factors[projections.index];
    if (projections.norm != nullptr) {
      columns = factors_from_norm(entry.norm, *projections.norm);
    } else if (projections.can_rescale) {
      const ChannelFactors& made = factors[projections.source->index].rows;
      columns = inverse_factors(made, projections.head_size, projections.inputs() / made.size());
    }
    rows = fit_row_factors(entry.row_starts, columns, projections.linears.back());
  };
  pool.for_each(noise.size(), [&](size_t layer, int /*worker*/) {
    for (const Projections& projections : table) {
      if (projections.layer != layer || projections.is_exact) continue;
      if (smoothed) find_smoothing(projections);
      const auto& [rows, columns] = factors[projections.index];
      for (size_t i = 0; i < projections.linears.size(); ++i) {
        const MatrixFactors own{i + 1 == projections.linears.size() ? rows : ChannelFactors(), columns};
        noise[layer].push_back(matrix_noise(entries_[projections.index].matrices[i], own, projections.linears[i]));
      }
    }
  });
  return noise;
}

}  // namespace lowbit
