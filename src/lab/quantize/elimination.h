#pragma once

#include <cstddef>

#include "lab/quantize/dense.h"

/// Gaussian elimination for positive definite matrices, with nearly all of its work in matrix products.
namespace lowbit {

/// Factors a symmetric H = L D Lᵀ in place: L, whose diagonal is ones, goes below the diagonal, and D Lᵀ on and above.
/// False if H is not safely positive definite.
bool factor_in_place(const Matrix& h, const ComputeContext& compute);

enum class Sweep { down, up };

/// Triangular substitution on rows [begin, end) of `x`. For each k in sweep order: settle(k), then x[j] -= square[j][k]
/// * x[k] for every later j. A sweep down reads only the lower triangle, and up only the upper.
template <Sweep kSweep, class Settle>
void substitute(const Matrix& square, const Matrix& x, size_t begin, size_t end, const MatmulKernel& kernel,
                const Settle& settle) {
  constexpr size_t kFewRows = 12;
  constexpr bool kDown = kSweep == Sweep::down;
  if (end - begin <= kFewRows) {
    for (size_t step = 0; step < end - begin; ++step) {
      const size_t k = kDown ? begin + step : end - 1 - step;
      settle(k);
      for (size_t j = kDown ? k + 1 : begin; j < (kDown ? end : k); ++j) {
        add_multiple(x[k], -square[j][k], x.columns, x[j]);
      }
    }
    return;
  }
  const size_t middle = begin + round_up((end - begin) / 2, kFewRows);
  const size_t early = kDown ? begin : middle;
  const size_t early_count = kDown ? middle - begin : end - middle;
  const size_t late = kDown ? middle : begin;
  const size_t late_count = end - begin - early_count;
  substitute<kSweep>(square, x, early, early + early_count, kernel, settle);
  add_product(square.row_range(late, late_count).column_range(early, early_count), x.row_range(early, early_count), -1,
              x.row_range(late, late_count), kernel);
  substitute<kSweep>(square, x, late, late + late_count, kernel, settle);
}

/// x = H⁻¹ x, from H's factors, on the calling thread.
void solve_in_place(const Matrix& factors, const Matrix& x, const MatmulKernel& kernel);

}  // namespace lowbit
