#include "model/blocks/experts.h"

#include <numeric>
#include <optional>

#include "base/exact_math.h"
#include "model/step.h"

namespace lowbit {
namespace {

/// Well above any real model. It bounds what is allocated before the tensors' shapes confirm the count.
constexpr size_t kMostExperts = 4096;

class ExpertsBlock final : public Block {
 public:
  ExpertsBlock(Binder& binder, const ExpertTensors& tensors)
      : routed_(binder, tensors, tensors.shared_gate.gguf.empty()) {
    if (const size_t width = binder.spec().experts.shared_width; width != 0)
      shared_.emplace(binder, tensors.shared, width);
    if (!tensors.shared_gate.gguf.empty())
      shared_gate_ = binder.parameter({tensors.shared_gate, {binder.spec().width}});
  }

  Matrix run(Step& step, const Matrix& x) const override {
    const Matrix update = routed_.run(step, x, x);
    if (!shared_) return update;
    const Matrix shared = shared_->run(step, x);
    const RowKernels& kernels = step.kernels();
    const auto add_row = [&](size_t row, int /*worker*/) {
      if (!shared_gate_.empty()) {
        const double gate = exact::sigmoid(kernels.dot(shared_gate_.data(), x[row], x.columns));
        kernels.scale(shared[row], static_cast<float>(gate), x.columns, shared[row]);
      }
      kernels.add(shared[row], x.columns, update[row]);
    };
    step.pool().for_each(x.rows, add_row, kMostRowsAlone);
    step.profiler().finish("routing");
    return update;
  }

 private:
  Experts routed_;
  std::optional<Ffn> shared_;
  Parameter shared_gate_;
};

}  // namespace

void ExpertTensors::take_stacks(const Binder& binder, std::string_view gate_and_up, std::string_view stacked_down) {
  if (!binder.has({gate_and_up})) return;
  gate.hugging_face = up.hugging_face = gate_and_up;
  down.hugging_face = stacked_down;
}

ExpertsSpec read_experts(const Config& config, std::string_view count_key, std::string_view width_key,
                         std::string_view used_key) {
  const ExpertsSpec experts{config.size(count_key), config.size(used_key), config.size(width_key)};
  if (experts.count > kMostExperts) config.reject(count_key, fmt::format("at most {}", kMostExperts));
  if (experts.used > experts.count) config.reject(used_key, "at most the number of experts");
  return experts;
}

std::string_view expert_count_key(const Config& config) {
  return config.has("num_local_experts") ? "num_local_experts" : "num_experts";
}

Experts::Experts(Binder& binder, const ExpertTensors& tensors, bool can_rescale)
    : experts_(binder.spec().experts), router_(binder, tensors.router, can_rescale) {
  constexpr std::string_view kJoined = "ffn_gate_up_exps";
  MatrixName gate{tensors.gate, experts_.width};
  MatrixName up{tensors.up, experts_.width};
  if (binder.has({.gguf = kJoined})) gate.name.gguf = up.name.gguf = kJoined;

  const size_t width = binder.spec().width;
  for (size_t index = 0; index < experts_.count; ++index) {
    gate_and_up_.push_back(&binder.expert("gate_and_up", {index, experts_.count}, experts_.used,
                                          {.width = width, .can_rescale = can_rescale}, {gate, up}));
  }
  const bool is_linear_in_up = binder.spec().gate != Gate::clamped_swiglu;
  for (size_t index = 0; index < experts_.count; ++index) {
    const ProjectionInput hidden{
        .width = experts_.width, .source = gate_and_up_[index], .can_rescale = is_linear_in_up};
    down_.push_back(&binder.expert("down", {index, experts_.count}, experts_.used, hidden, {{tensors.down, width}}));
  }
}

Matrix Experts::run(Step& step, const Matrix& routed, const Matrix& x) const {
  std::vector<Assignment> assignments = router_.route(step, routed);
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
  step.multiply_experts(first, step.spec().gate);
  step.multiply_experts(second, step.spec().gate);
  return combine(step, assignments, grouped);
}

/// Gives each assignment its slot. Returns each expert's first slot, and then the number of slots.
std::vector<size_t> Experts::sort_by_expert(std::span<Assignment> assignments) const {
  std::vector<size_t> starts(experts_.count + 1);
  for (Assignment& assignment : assignments) assignment.slot = starts[assignment.expert + 1]++;
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (Assignment& assignment : assignments) assignment.slot += starts[assignment.expert];
  return starts;
}

void Experts::gather(Step& step, const Matrix& x, std::span<const Assignment> assignments,
                     const Matrix& grouped) const {
  const auto copy_row = [&](size_t row, int /*worker*/) {
    for (const Assignment& assignment : assignments.subspan(row * experts_.used, experts_.used)) {
      std::copy_n(x[row], x.columns, grouped[assignment.slot]);
    }
  };
  step.pool().for_each(x.rows, copy_row, kMostRowsAlone);
  step.profiler().finish("routing");
}

/// update[row] = the sum of weight * output over the row's experts, in ascending order.
Matrix Experts::combine(Step& step, std::span<const Assignment> assignments, const Matrix& outputs) const {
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

void add_experts(Binder& binder, const ExpertTensors& tensors) {
  binder.add_block<ExpertsBlock>(tensors);
}

}  // namespace lowbit
