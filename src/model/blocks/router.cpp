#include "model/blocks/router.h"

#include <algorithm>
#include <cmath>

#include "base/exact_math.h"
#include "model/step.h"

namespace lowbit {
namespace {

Parameter read_if(bool is_wanted, Binder& binder, const TensorName& name) {
  return is_wanted ? binder.parameter({name, {binder.spec().experts.count}}) : Parameter();
}

}  // namespace

Router::Router(Binder& binder, const RouterTensors& tensors, bool can_rescale)
    : experts_(binder.spec().experts),
      choice_bias_(read_if(binder.has_parameter(tensors.choice_bias), binder, tensors.choice_bias)),
      expert_scales_(read_if(!tensors.expert_scales.gguf.empty(), binder, tensors.expert_scales)),
      matrix_(binder.unquantized_projections("router", {.width = binder.spec().width, .can_rescale = can_rescale},
                                             {{tensors.matrix, experts_.count}})) {}

std::vector<Assignment> Router::route(Step& step, const Matrix& x) const {
  const Matrix logits = step.scratch(x.rows, experts_.count);
  const Matrix ranks = choice_bias_.empty() ? logits : step.scratch(x.rows, experts_.count);
  step.multiply(matrix_, x, {logits});
  std::vector<Assignment> assignments(x.rows * experts_.used);
  const auto route_row = [&](size_t row, int /*worker*/) {
    const std::span<const float> own(logits[row], experts_.count);
    const std::span<Assignment> chosen = std::span(assignments).subspan(row * experts_.used, experts_.used);
    for (size_t expert = 0; expert < choice_bias_.size(); ++expert) {
      ranks[row][expert] = static_cast<float>(exact::sigmoid(own[expert])) + choice_bias_[expert];
    }
    choose({ranks[row], experts_.count}, chosen);
    experts_.scores_by_sigmoid ? weigh_by_sigmoid(own, chosen) : weigh_by_softmax(own, chosen);
    for (Assignment& each : chosen)
      each.weight *= expert_scales_.empty() ? experts_.weight_scale : expert_scales_[each.expert];
  };
  step.pool().for_each(x.rows, route_row, kMostRowsAlone);
  return assignments;
}

/// The top k. Ties go to the lower expert, and a NaN is chosen, so that it makes the weights NaN.
void Router::choose(std::span<const float> ranks, std::span<Assignment> chosen) const {
  size_t filled = 0;
  for (size_t expert = 0; expert < experts_.count; ++expert) {
    size_t at = filled;
    for (; at > 0 && (ranks[expert] > ranks[chosen[at - 1].expert] || std::isnan(ranks[expert])); --at) {
      if (at < chosen.size()) chosen[at] = chosen[at - 1];
    }
    if (at < chosen.size()) chosen[at].expert = expert;
    filled = std::min(filled + 1, chosen.size());
  }
  std::ranges::sort(chosen, {}, &Assignment::expert);
}

void Router::weigh_by_softmax(std::span<const float> logits, std::span<Assignment> chosen) const {
  const double largest = std::ranges::max(logits);
  const auto weight_of = [&](size_t expert) { return exact::exp(logits[expert] - largest); };
  double total = 0;
  for (size_t i = 0; i < (experts_.renormalizes ? chosen.size() : logits.size()); ++i) {
    total += weight_of(experts_.renormalizes ? chosen[i].expert : i);
  }
  for (Assignment& each : chosen) each.weight = static_cast<float>(weight_of(each.expert) / total);
}

void Router::weigh_by_sigmoid(std::span<const float> logits, std::span<Assignment> chosen) const {
  double total = 1e-6;  // As in LFM2's training.
  for (Assignment& each : chosen) total += each.weight = static_cast<float>(exact::sigmoid(logits[each.expert]));
  if (!experts_.renormalizes) return;
  for (Assignment& each : chosen) each.weight = static_cast<float>(each.weight / total);
}

}  // namespace lowbit
