#include "model/blocks/recurrence.h"

#include <span>
#include <vector>

#include "base/exact_math.h"
#include "model/step.h"

namespace lowbit {
namespace {

/// A smaller decay counts as 0, which keeps the state clear of denormals.
constexpr double kLeastLogDecay = -64;

/// llama.cpp takes Mamba's A as a column.
std::vector<size_t> shape_of_a(size_t heads, Recurrence::Rule rule) {
  if (rule == Recurrence::Rule::mamba) return {heads, 1};
  return {heads};
}

float a_from_log(float a_log) {
  return static_cast<float>(-exact::exp(a_log));
}

}  // namespace

Recurrence::Recurrence(Binder& binder, const TensorName& a, const TensorName& dt_bias, Rule rule,
                       const HeadTiling& tiling)
    : a_(binder.parameter({a, shape_of_a(binder.spec().recurrence.value_heads, rule), tiling, a_from_log})),
      dt_bias_(binder.parameter({dt_bias, {a_.size()}, tiling})),
      rule_(rule),
      head_floats_(binder.spec().recurrence.key_size *
                   round_up(binder.spec().recurrence.value_size, kStateStripColumns)),
      slot_(binder.slot(a_.size() * head_floats_)) {}

double Recurrence::step_size(size_t head, float dt) const {
  return exact::softplus(dt + dt_bias_[head]);
}

float Recurrence::decay(size_t head, double step_size) const {
  const double log_decay = a_[head] * step_size;
  return log_decay < kLeastLogDecay ? 0 : static_cast<float>(exact::exp(log_decay));
}

void Recurrence::run(const Step& step, const Head& head) const {
  const std::span<const Place> places = step.places();
  for (size_t first = 0, end = 0; first < places.size(); first = end) {
    // The tokens that update one slot in place are one run.
    const StateStore::SlotUpdate slot = step.state().slot(slot_, places[first]);
    while (end < places.size() && step.state().slot(slot_, places[end]).state == slot.state) ++end;
    float* state = slot.open(head.index * head_floats_, head_floats_);
    step.kernels().recur({state, head.keys.columns, head.values.columns, end - first, head.queries[first],
                          head.keys[first], head.values[first], head.outputs[first], head.keys.stride,
                          head.decays + first, head.rates + first, rule_ == Rule::delta});
  }
}

}  // namespace lowbit
