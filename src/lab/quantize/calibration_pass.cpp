#include "lab/quantize/calibration_pass.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "base/memory_budget.h"
#include "model/step.h"

namespace lowbit {
namespace {

/// The floats that a token takes in the residual and in the collected inputs of the widest block.
double floats_per_token(const ModelPlan& plan) {
  std::vector<double> by_block(plan.stack->blocks.size(), static_cast<double>(plan.spec.width));
  for (const Projections& projections : plan.stack->table.projections) {
    by_block[projections.block] += projections.row_share * static_cast<double>(projections.inputs());
  }
  return std::ranges::max(by_block);
}

/// The model's state, in which only one block's caches take memory.
StateShape state_of_block(const TensorTable& table, size_t block) {
  StateShape shape = table.state;
  for (size_t cache = 0; cache < shape.caches.size(); ++cache) {
    if (table.caches[cache].block != block) shape.caches[cache].heads = 0;
  }
  return shape;
}

}  // namespace

void copy_rows(const Matrix& from, const Matrix& to) {
  for (size_t row = 0; row < from.rows; ++row) std::copy_n(from[row], from.columns, to[row]);
}

CalibrationPass::CalibrationPass(const ModelReader& reader, const CalibrationTokens& tokens)
    : plan_(reader.plan()),
      compute_(reader.compute()),
      window_(tokens.window),
      context_(tokens.context != 0 ? tokens.context : plan_.spec.default_context),
      residual_(tokens.ids.size(), plan_.spec.width) {
  require_room(memory_room(), static_cast<double>(tokens.ids.size()) * floats_per_token(plan_) * sizeof(float),
               fmt::format("calibrating on {} tokens", tokens.ids.size()), "lower --calibration-tokens");
  std::multimap<size_t, size_t> places;
  for (size_t place = 0; place < tokens.ids.size(); ++place) places.emplace(tokens.ids[place], place);
  reader.visit(reader.embedding(), [&](size_t token, const float* values) {
    for (auto [place, end] = places.equal_range(token); place != end; ++place) {
      compute_.isa.rows().scale(values, plan_.spec.embedding_scale, residual_.columns, residual_[place->second]);
    }
  });
}

void CalibrationPass::run_block(size_t index, const Observer& observer) {
  StateStore state(state_of_block(plan_.stack->table, index), compute_.isa, CacheFormats::named("f32"));
  Autotuner autotuner({.measures = false});
  Step step(plan_.spec, compute_.isa, state, compute_.pool, autotuner, {context_, observer});
  std::vector<Row> rows(window_);
  for (size_t position = 0; position < window_; ++position) rows[position].position = position;

  for (size_t first = 0; first < residual_.rows; first += window_) {
    const Matrix window = residual_.row_range(first, std::min(window_, residual_.rows - first));
    state.rewind(0, 0);
    state.extend(0, window.rows);
    // Windows of one length have the same places and RoPE angles.
    if (step.rows() != window.rows) step.begin(std::span(rows).first(window.rows));
    copy_rows(window, step.residual());
    plan_.stack->run_block(step, index);
    copy_rows(step.residual(), window);
  }
}

std::vector<Floats> CalibrationPass::collect_inputs(size_t block, size_t first, size_t count) {
  std::vector<Floats> inputs(count);
  std::vector<size_t> filled(count);
  run_block(block, [&](const Site& site, const Matrix& rows) {
    if (site.kind != Site::Kind::input || site.index < first || site.index >= first + count) return;
    Floats& input = inputs[site.index - first];
    size_t& used = filled[site.index - first];
    // An expert's number of rows is not known beforehand.
    if (used + rows.rows > input.rows) {
      const double expected =
          plan_.stack->table.projections[site.index].row_share * static_cast<double>(residual_.rows);
      Floats larger(std::min(residual_.rows, std::max(static_cast<size_t>(expected), 2 * (used + rows.rows))),
                    rows.columns);
      copy_rows(input.first_rows(used), larger);
      input = std::move(larger);
    }
    copy_rows(rows, input.row_range(used, rows.rows));
    used += rows.rows;
  });
  for (size_t i = 0; i < count; ++i) inputs[i].rows = filled[i];
  return inputs;
}

}  // namespace lowbit
