// The part of the Step that multiplies by matrices with Clamps.

#include <algorithm>

#include "model/step.h"

namespace lowbit {
namespace {

void clamp_rows(const Matrix& x, Clamps::Range range, const Matrix& y, ThreadPool& pool) {
  const auto clamp = [range](float value) { return std::min(std::max(value, range.low), range.high); };
  pool.for_each(x.rows, [&](size_t row, int /*worker*/) { std::transform(x[row], x[row] + x.columns, y[row], clamp); });
}

}  // namespace

void Step::multiply_clamped(const Projections& projections, const Matrix& x, std::initializer_list<Matrix> ys,
                            const Multiplier::HeadEpilogue* heads) {
  const Matrix input = scratch(x.rows, x.columns);
  for (size_t index = 0; index < projections.linears.size(); ++index) {
    const Clamps clamps = index < projections.clamps.size() ? projections.clamps[index] : Clamps();
    const Matrix& y = std::data(ys)[index];
    clamp_rows(x, clamps.input, input, pool_);
    multiplier_.multiply({{&projections.linears[index], 1}, input, y});
    clamp_rows(y, clamps.output, y, pool_);
    for (size_t head = 0; heads != nullptr && head < y.columns / heads->head_size; ++head) heads->finish(index, head);
  }
  charge(projections, x.rows);
}

void Step::multiply_gated_clamped(const Projections& projections, Gate activation, const Matrix& x, const Matrix& y) {
  const bool has_gate = projections.linears.size() == 2;
  const Matrix ups = scratch(y.rows, y.columns);
  multiply_clamped(projections, x, {y, ups}, nullptr);
  pool_.for_each(y.rows, [&](size_t row, int /*worker*/) {
    has_gate ? kernels_.gate(activation, ups[row], y.columns, y[row])
             : kernels_.activate(activation, y.columns, y[row]);
  });
}

}  // namespace lowbit
