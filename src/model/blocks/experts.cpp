#include "model/blocks/experts.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "base/exact_math.h"
#include "model/step.h"

namespace lowbit {
namespace {

/// Well above any real model. It bounds what is allocated before the tensors' shapes confirm the count.
constexpr size_t kMostExperts = 4096;

/// An expert that a row is routed to.
struct Assignment {
  size_t expert;
  float weight;
  size_t slot;  ///< Its row in the matrices that are sorted by expert.
};

class ExpertsBlock final : public Block {
 public:
  ExpertsBlock(Binder& binder, const ExpertTensors& tensors)
      : experts_(binder.spec().experts),
        activation_(binder.spec().gate),
        router_(binder.router({tensors.router, experts_.count})) {
    const size_t width = binder.spec().width;
    for (size_t index = 0; index < experts_.count; ++index) {
      gate_and_up_.push_back(&binder.expert("gate_and_up", {index, experts_.count}, experts_.used, {width},
                                            {{tensors.gate, experts_.width}, {tensors.up, experts_.width}}));
    }
    for (size_t index = 0; index < experts_.count; ++index) {
      down_.push_back(&binder.expert("down", {index, experts_.count}, experts_.used,
                                     {experts_.width, gate_and_up_[index]}, {{tensors.down, width}}));
    }
  }

  Matrix run(Step& step, const Matrix& x) const override {
    std::vector<Assignment> assignments = route(step, x);
    const std::vector<size_t> starts = sort_by_expert(assignments);

    // Rows are grouped by expert, so that each expert is one matrix product. A lone row needs no copies.
    const Matrix grouped = step.scratch(assignments.size(), x.columns);
    const Matrix hidden = step.scratch(assignments.size(), experts_.width);
    if (x.rows > 1) gather(step, x, assignments, grouped);
    std::vector<Step::ExpertRows> first;
    std::vector<Step::ExpertRows> second;
    for (size_t expert = 0; expert < experts_.count; ++expert) {
      const size_t count = starts[expert + 1] - starts[expert];
      if (count == 0) continue;
      const Matrix own = grouped.row_range(starts[expert], count);
      first.push_back({*gate_and_up_[expert], x.rows > 1 ? own : x, hidden.row_range(starts[expert], count)});
      second.push_back({*down_[expert], first.back().y, own});
    }
    step.multiply_experts(first, activation_);
    step.multiply_experts(second, activation_);
    return combine(step, assignments, grouped);
  }

 private:
  /// Returns [rows, experts used], with each row's in ascending order of their experts.
  std::vector<Assignment> route(Step& step, const Matrix& x) const {
    const Matrix logits = step.scratch(x.rows, experts_.count);
    step.multiply(router_, x, {logits});
    std::vector<Assignment> assignments(x.rows * experts_.used);
    const auto route_row = [&](size_t row, int /*worker*/) {
      choose({logits[row], experts_.count}, std::span(assignments).subspan(row * experts_.used, experts_.used));
    };
    step.pool().for_each(x.rows, route_row, kMostRowsAlone);
    return assignments;
  }

  /// Top-k of the softmax. Ties go to the lower expert, and a NaN makes the weights NaN.
  void choose(std::span<const float> logits, std::span<Assignment> chosen) const {
    size_t filled = 0;
    for (size_t expert = 0; expert < logits.size(); ++expert) {
      size_t at = filled;
      for (; at > 0 && (logits[expert] > logits[chosen[at - 1].expert] || std::isnan(logits[expert])); --at) {
        if (at < chosen.size()) chosen[at] = chosen[at - 1];
      }
      if (at < chosen.size()) chosen[at].expert = expert;
      filled = std::min(filled + 1, chosen.size());
    }
    const double largest = logits[chosen.front().expert];
    std::ranges::sort(chosen, {}, &Assignment::expert);
    const auto weight_of = [&](size_t expert) { return exact::exp(logits[expert] - largest); };
    double total = 0;
    for (size_t i = 0; i < (experts_.renormalizes ? chosen.size() : logits.size()); ++i) {
      total += weight_of(experts_.renormalizes ? chosen[i].expert : i);
    }
    for (Assignment& assignment : chosen) assignment.weight = static_cast<float>(weight_of(assignment.expert) / total);
  }

  /// Gives each assignment its slot. Returns each expert's first slot, and then the number of slots.
  std::vector<size_t> sort_by_expert(std::span<Assignment> assignments) const {
    std::vector<size_t> starts(experts_.count + 1);
    for (Assignment& assignment : assignments) assignment.slot = starts[assignment.expert + 1]++;
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (Assignment& assignment : assignments) assignment.slot += starts[assignment.expert];
    return starts;
  }

  void gather(Step& step, const Matrix& x, std::span<const Assignment> assignments, const Matrix& grouped) const {
    const auto copy_row = [&](size_t row, int /*worker*/) {
      for (const Assignment& assignment : assignments.subspan(row * experts_.used, experts_.used)) {
        std::copy_n(x[row], x.columns, grouped[assignment.slot]);
      }
    };
    step.pool().for_each(x.rows, copy_row, kMostRowsAlone);
    step.profiler().finish("routing");
  }

  /// update[row] = the sum of weight * output over the row's experts, in ascending order.
  Matrix combine(Step& step, std::span<const Assignment> assignments, const Matrix& outputs) const {
    const Matrix update = step.scratch(step.rows(), outputs.columns);
    const auto add_row = [&](size_t row, int /*worker*/) {
      std::fill_n(update[row], update.columns, 0.0F);
      for (const Assignment& assignment : assignments.subspan(row * experts_.used, experts_.used)) {
        float* output = outputs[assignment.slot];
        step.kernels().scale(output, assignment.weight, update.columns, output);
        step.kernels().add(output, update.columns, update[row]);
      }
    };
    step.pool().for_each(update.rows, add_row, kMostRowsAlone);
    step.profiler().finish("routing");
    return update;
  }

  ExpertsSpec experts_;
  Gate activation_;
  const Projections& router_;                    ///< [experts, width]
  std::vector<const Projections*> gate_and_up_;  ///< By expert, twice [expert width, width]
  std::vector<const Projections*> down_;         ///< By expert, [width, expert width]
};

}  // namespace

ExpertsSpec read_experts(const Config& config, std::string_view count_key, std::string_view width_key) {
  const ExpertsSpec experts{config.size(count_key), config.size("num_experts_per_tok"), config.size(width_key)};
  if (experts.count > kMostExperts) config.reject(count_key, fmt::format("at most {}", kMostExperts));
  if (experts.used > experts.count) config.reject("num_experts_per_tok", "at most the number of experts");
  return experts;
}

void add_experts(Binder& binder, ExpertTensors tensors) {
  constexpr std::string_view kJoined = "ffn_gate_up_exps";
  if (binder.has({.gguf = kJoined})) tensors.gate.gguf = tensors.up.gguf = kJoined;
  binder.add_block<ExpertsBlock>(tensors);
}

}  // namespace lowbit
