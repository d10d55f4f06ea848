#include "model/outputs/lm_head.h"

#include <cmath>
#include <span>

#include "base/exact_math.h"
#include "model/step.h"

namespace lowbit {
namespace {

/// x becomes cap * tanh(x / cap).
void soft_cap(const Matrix& logits, double cap, ThreadPool& pool) {
  pool.for_ranges(logits.columns, [&](size_t begin, size_t end, int /*worker*/) {
    for (size_t row = 0; row < logits.rows; ++row) {
      for (float& logit : std::span(logits[row] + begin, end - begin)) {
        // An infinity is a sign of damaged weights, and must stay one.
        if (std::isfinite(logit)) logit = static_cast<float>(cap - 2 * cap / (exact::exp(2.0 * logit / cap) + 1));
      }
    }
  });
}

}  // namespace

void LmHead::run(Step& step, const Matrix& x, const Matrix& logits) const {
  const ModelSpec& spec = step.spec();
  // The head is linear, and its input is far narrower than the logits.
  for (size_t row = 0; row < x.rows && spec.logit_divisor != 1; ++row) {
    step.kernels().scale(x[row], 1 / spec.logit_divisor, x.columns, x[row]);
  }
  const Linear& first = coarse ? *coarse : exact;
  step.multiplier().multiply({{&first, 1}, x, logits});
  if (coarse) step.rescorer().rescore(exact, step.multiplier().input_for(exact, x), logits);
  if (spec.logit_cap != 0) soft_cap(logits, spec.logit_cap, step.pool());
  step.profiler().finish("head", [&] { return first.demand(x.rows); });
}

}  // namespace lowbit
