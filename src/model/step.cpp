#include "model/step.h"

#include <algorithm>
#include <utility>

namespace lowbit {

Step::Step(const ModelSpec& spec, const Isa& isa, StateStore& state, ThreadPool& pool, Autotuner& autotuner,
           StepOptions options)
    : spec_(spec),
      kernels_(isa.rows()),
      state_(state),
      pool_(pool),
      multiplier_(isa, pool, &autotuner),
      attention_(state, isa, pool, autotuner),
      rescorer_(kernels_, pool),
      observer_(std::move(options.observer)),
      profiler_(options.profile) {
  if (std::ranges::none_of(spec.layers, [](const LayerSpec& layer) { return layer.rope.has_value(); })) return;
  for (const RopeSpec& rope : spec.ropes) {
    ropes_.push_back(&rope.for_context(options.context_length));
    angles_per_rope_ = std::max(angles_per_rope_, 2 * ropes_.back()->pairs());
  }
}

void Step::begin(std::span<const Row> rows) {
  profiler_.start();
  rows_ = rows;
  places_.clear();
  for (const Row& row : rows) places_.push_back({row.sequence, row.position, row.visible_end});
  residual_ = matrix_in(memory_.residual, rows.size(), spec_.width);
  normed_ = spec_.norms_follow_addition ? residual_ : matrix_in(memory_.normed, rows.size(), spec_.width);
  layer_inputs_ = matrix_in(memory_.layer_inputs, rows.size(), spec_.layers.size() * spec_.layer_input_width);
  angles_ = matrix_in(memory_.angles, rows.size(), ropes_.size() * angles_per_rope_);
  const auto fill_angles = [&](size_t row, int /*worker*/) {
    for (size_t rope = 0; rope < ropes_.size(); ++rope) {
      float* cos = angles_[row] + rope * angles_per_rope_;
      float* sin = cos + ropes_[rope]->pairs();
      if (const auto& coordinates = rows[row].coordinates) {
        ropes_[rope]->angles(*coordinates, spec_.ropes[rope].axes, cos, sin);
      } else {
        ropes_[rope]->angles(rows[row].position, cos, sin);
      }
    }
  };
  pool_.for_each(rows.size(), fill_angles, kMostRowsAlone);
}

void Step::use_adapters(std::span<const Adapter> adapters, std::vector<AdapterMask> masks) {
  adapters_ = adapters;
  adapter_masks_ = std::move(masks);
}

/// Adapters come in ascending order, so a row's sum does not depend on the rows beside it.
std::span<const Multiplier::AdaptedRows> Step::adapted_rows(const Projections& projections) {
  adapted_rows_.clear();
  for (size_t index = 0; index < adapters_.size(); ++index) {
    const auto has_it = [&](size_t row) { return (adapter_masks_[row] >> index & 1) != 0; };
    for (size_t row = 0; row < rows(); ++row) {
      if (!has_it(row)) continue;
      if (row == 0 || !has_it(row - 1)) adapted_rows_.push_back({row, 0, adapters_[index].branches[projections.index]});
      ++adapted_rows_.back().count;
    }
  }
  return adapted_rows_;
}

void Step::embed(const PackedMatrix& table, const Norm& norm) {
  const auto embed_row = [&](size_t row, int /*worker*/) {
    if (rows_[row].vector != nullptr) {
      std::copy_n(rows_[row].vector, spec_.width, residual_[row]);
      return normalize(residual_[row], norm, normed_[row]);
    }
    table.decode_row(rows_[row].token, residual_[row]);
    if (table.rotation) table.rotation->restore_row(residual_[row]);
    kernels_.scale(residual_[row], spec_.embedding_scale, spec_.width, residual_[row]);
    normalize(residual_[row], norm, normed_[row]);
  };
  pool_.for_each(rows(), embed_row, kMostRowsAlone);
  profiler_.finish("embedding");
}

void Step::start_block(bool writes_last_state) {
  writes_last_state_ = writes_last_state;
  is_cut_short_ = false;
  memory_.scratch_used = 0;
}

void Step::add_and_normalize(const Matrix& update, const Norm& post_norm, float residual_factor,
                             const Norm& next_norm) {
  const auto add_row = [&](size_t row, int /*worker*/) {
    if (!spec_.norms_follow_addition) normalize(update[row], post_norm, update[row]);
    if (spec_.residual_scale != 1) kernels_.scale(update[row], spec_.residual_scale, spec_.width, update[row]);
    kernels_.add(update[row], spec_.width, residual_[row]);
    if (spec_.norms_follow_addition) normalize(residual_[row], post_norm, residual_[row]);
    if (residual_factor != 1) kernels_.scale(residual_[row], residual_factor, spec_.width, residual_[row]);
    normalize(residual_[row], next_norm, normed_[row]);
  };
  pool_.for_each(update.rows, add_row, kMostRowsAlone);
  profiler_.finish("norms");
}

Matrix Step::scratch(size_t rows, size_t columns) {
  if (memory_.scratch_used == memory_.scratch.size()) memory_.scratch.emplace_back();
  return matrix_in(memory_.scratch[memory_.scratch_used++], rows, columns);
}

bool Step::prepare_input(const Projections& projections, const Matrix& x) {
  if (projections.source != nullptr && projections.norm != nullptr) normalize(x, *projections.norm, x);
  if (observer_)
    observer_({Site::Kind::input, projections.index}, multiplier_.input_for(projections.linears.front(), x));
  if (projections.linears.front().weights().tiles == nullptr) is_cut_short_ = true;
  return !is_cut_short_;
}

void Step::charge(const Projections& projections, size_t rows) {
  profiler_.finish(projections.operation, [&] {
    Demand demand;
    for (const Linear& linear : projections.linears) demand += linear.demand(rows);
    return demand;
  });
}

void Step::multiply(const Projections& projections, const Matrix& x, std::initializer_list<Matrix> ys,
                    const Multiplier::HeadEpilogue* heads) {
  if (!projections.clamps.empty()) return multiply_clamped(projections, x, ys, heads);
  if (!is_cut_short_ && prepare_input(projections, x))
    multiplier_.multiply(x, projections.linears, ys, heads, adapted_rows(projections));
  charge(projections, x.rows);
}

void Step::multiply_gated(const Projections& projections, Gate activation, const Matrix& x, const Matrix& y) {
  if (!projections.clamps.empty()) return multiply_gated_clamped(projections, activation, x, y);
  if (!is_cut_short_ && prepare_input(projections, x))
    multiplier_.multiply({projections.linears, x, y, true, adapted_rows(projections)}, activation);
  charge(projections, x.rows);
}

void Step::multiply_experts(std::span<const ExpertRows> experts, Gate activation) {
  if (is_cut_short_) return;
  groups_.clear();
  for (const auto& [projections, x, y] : experts) {
    if (prepare_input(projections, x)) groups_.push_back({projections.linears, x, y});
  }
  if (!groups_.empty()) multiplier_.multiply_groups(groups_, activation);
  for (const ExpertRows& expert : experts) charge(expert.projections, expert.x.rows);
}

void Step::normalize(const Matrix& x, const Norm& norm, const Matrix& y) {
  pool_.for_each(x.rows, [&](size_t row, int /*worker*/) { normalize(x[row], norm, y[row]); }, kMostRowsAlone);
  profiler_.finish("norms");
}

void Step::normalize(const float* x, const Norm& norm, float* y) const {
  if (norm.empty()) return;
  const size_t size = norm.weights.size();
  if (norm.bias.empty()) return kernels_.rms_norm(x, norm.weights.data(), size, spec_.norm_epsilon, y);
  kernels_.center(x, size, y);
  kernels_.rms_norm(y, norm.weights.data(), size, spec_.norm_epsilon, y);
  kernels_.add(norm.bias.data(), size, y);
}

void Step::rotate(size_t rope, size_t row, float* head) const {
  const size_t pairs = ropes_[rope]->pairs();
  const float* cos = angles_[row] + rope * angles_per_rope_;
  const size_t share = pairs / spec_.ropes[rope].parts;
  for (size_t first = 0; first < pairs; first += share)
    kernels_.rotate(cos + first, cos + pairs + first, share, head + 2 * first);
}

Matrix Step::drop_finished_rows(Matrix pending) {
  if (!std::exchange(writes_last_state_, false)) return pending;
  size_t kept = 0;
  for (size_t row = 0; row < rows_.size(); ++row) {
    if (!rows_[row].reaches_final_norm()) continue;
    if (kept != row) {
      for (const Matrix& each : {residual_, layer_inputs_, angles_, pending}) {
        std::copy_n(each[row], each.columns, each[kept]);
      }
      places_[kept] = places_[row];
      if (!adapters_.empty()) adapter_masks_[kept] = adapter_masks_[row];
    }
    ++kept;
  }
  places_.resize(kept);
  residual_.rows = normed_.rows = layer_inputs_.rows = kept;
  return pending.first_rows(kept);
}

void Step::attend(size_t cache, float scale, std::span<const float> sinks, const Matrix& queries,
                  const Matrix& outputs) {
  if (is_cut_short_) return;
  attention_.attend(cache, scale, sinks, places_, queries, outputs);
  profiler_.finish("attention", [&] { return attention_.demand(places_); });
}

void Step::show(const Site& site, const Matrix& rows) const {
  if (observer_ && !is_cut_short_) observer_(site, rows);
}

}  // namespace lowbit
