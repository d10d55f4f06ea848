#pragma once

#include <span>
#include <vector>

#include "model/binder.h"

namespace lowbit {

/// An expert that a row is routed to.
struct Assignment {
  size_t expert;
  float weight;
  size_t slot;  ///< Its row in the matrices that are sorted by expert.
};

struct RouterTensors {
  TensorName matrix{"mlp.gate", "ffn_gate_inp"};
  /// These two are parameters, [experts]. The first is added to the scores for the choice alone, if the checkpoint has
  /// it. The second multiplies the weights.
  TensorName choice_bias{};
  TensorName expert_scales{};
};

/// Picks the experts of each row, and their weights.
class Router {
 public:
  /// `can_rescale` is as in Projections.
  Router(Binder& binder, const RouterTensors& tensors, bool can_rescale);

  /// Returns [rows, experts used], with each row's in ascending order of their experts. Their slots are not set.
  std::vector<Assignment> route(Step& step, const Matrix& x) const;

 private:
  void choose(std::span<const float> ranks, std::span<Assignment> chosen) const;
  void weigh_by_softmax(std::span<const float> logits, std::span<Assignment> chosen) const;
  void weigh_by_sigmoid(std::span<const float> logits, std::span<Assignment> chosen) const;

  ExpertsSpec experts_;
  Parameter choice_bias_;
  Parameter expert_scales_;
  const Projections& matrix_;  ///< [experts, width]
};

}  // namespace lowbit
