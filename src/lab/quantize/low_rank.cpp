#include "lab/quantize/low_rank.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "formats/catalog.h"
#include "formats/rounding.h"

namespace lowbit {
namespace {

/// Rounds of subspace iteration. Only the span of the leading singular vectors is needed, and those that this many
/// rounds cannot separate have about the same singular value.
constexpr int kPowerRounds = 6;

/// Normalizes a vector, and returns its former length.
float make_unit(float* vector, size_t size) {
  const float largest = largest_magnitude(vector, size);
  if (largest == 0) return 0;
  for (size_t i = 0; i < size; ++i) vector[i] /= largest;
  const float length = std::sqrt(dot_product(vector, vector, size));
  for (size_t i = 0; i < size; ++i) vector[i] /= length;
  return largest * length;
}

/// Gram-Schmidt, twice over, since once leaves too much in f32. A row within the span of the earlier becomes zeros.
void orthonormalize_rows(const Matrix& v) {
  for (size_t row = 0; row < v.rows; ++row) {
    const auto project_out = [&] {
      for (size_t earlier = 0; earlier < row; ++earlier) {
        add_multiple(v[earlier], -dot_product(v[earlier], v[row], v.columns), v.columns, v[row]);
      }
      return make_unit(v[row], v.columns);
    };
    project_out();
    if (project_out() < 0.5F) std::fill_n(v[row], v.columns, 0.0F);
  }
}

void round_to_bf16(const Matrix& matrix) {
  for (size_t row = 0; row < matrix.rows; ++row)
    Rounding{&formats::kBF16}.round(matrix[row], matrix.columns, matrix[row]);
}

Floats project(const Matrix& weights, const Matrix& v, const ComputeContext& compute) {
  Floats u(weights.rows, v.rows);
  add_product(weights, transposed(v), 1, u, compute);
  return u;
}

}  // namespace

LowRankFactors take_low_rank(const Matrix& weights, size_t rank, const ComputeContext& compute) {
  Floats v(std::min({rank, weights.rows, weights.columns}), weights.columns);
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): the same weights must give the same file.
  for (size_t row = 0; row < v.rows; ++row) {
    std::generate_n(v[row], v.columns, [&] { return static_cast<float>(random()) * 0x1p-31F - 1; });
  }
  for (int round = 0; round < kPowerRounds; ++round) {
    Floats next(v.rows, v.columns);
    add_product(transposed(project(weights, v, compute)), weights, 1, next, compute);
    orthonormalize_rows(next);
    v = std::move(next);
  }
  round_to_bf16(v);
  Floats u = project(weights, v, compute);
  round_to_bf16(u);
  add_product(u, v, -1, weights, compute);
  return {std::move(u), std::move(v)};
}

}  // namespace lowbit
