#include "lab/quantize/elimination.h"

#include <algorithm>
#include <vector>

namespace lowbit {

bool factor_in_place(const Matrix& h, const ComputeContext& compute) {
  constexpr size_t kPanelRows = 60;
  // A pivot below this fraction of its original diagonal entry is mostly f32 rounding error.
  constexpr float kLeastPivot = 1e-4F;
  const size_t size = h.rows;
  std::vector<float> least(size);
  for (size_t k = 0; k < size; ++k) least[k] = kLeastPivot * h[k][k];

  for (size_t first = 0; first < size; first += kPanelRows) {
    const size_t end = std::min(first + kPanelRows, size);
    const Matrix panel = h.row_range(first, end - first);
    add_product(panel.column_range(0, first), h.first_rows(first).column_range(first, size - first), -1,
                panel.column_range(first, size - first), compute);
    for (size_t k = first; k < end; ++k) {
      if (!(h[k][k] > least[k])) return false;
      for (size_t j = k + 1; j < end; ++j) add_multiple(h[k] + j, -h[k][j] / h[k][k], size - j, h[j] + j);
    }
    for (size_t j = first + 1; j < size; ++j) {
      for (size_t k = first; k < std::min(j, end); ++k) h[j][k] = h[k][j] / h[k][k];
    }
  }
  return true;
}

void solve_in_place(const Matrix& factors, const Matrix& x, const MatmulKernel& kernel) {
  substitute<Sweep::down>(factors, x, 0, x.rows, kernel, [](size_t /*k*/) {});
  substitute<Sweep::up>(factors, x, 0, x.rows, kernel, [&](size_t k) {
    const float inverse = 1 / factors[k][k];
    for (size_t i = 0; i < x.columns; ++i) x[k][i] *= inverse;
  });
}

}  // namespace lowbit
