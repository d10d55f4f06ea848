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

/// The model's state, in which only one block's caches and slots take memory.
StateShape state_of_block(const TensorTable& table, size_t block) {
  StateShape shape = table.state;
  for (size_t cache = 0; cache < shape.caches.size(); ++cache) {
    if (table.caches[cache].block != block && !table.caches[cache].is_shared_with(block)) shape.caches[cache].heads = 0;
  }
  for (size_t slot = 0; slot < shape.slots.size(); ++slot) {
    if (table.slot_owners[slot] != block) shape.slots[slot] = 1;
  }
  return shape;
}

}  // namespace

void require_room_to_calibrate(const ModelPlan& plan, size_t tokens) {
  require_room(memory_room(), static_cast<double>(tokens) * floats_per_token(plan) * sizeof(float),
               fmt::format("calibrating on {} tokens", tokens), "lower --calibration-tokens");
}

void copy_rows(const Matrix& from, const Matrix& to) {
  for (size_t row = 0; row < from.rows; ++row) std::copy_n(from[row], from.columns, to[row]);
}

CalibrationPass::CalibrationPass(const ModelReader& reader, const CalibrationTokens& tokens)
    : plan_(reader.plan()),
      compute_(reader.compute()),
      window_(tokens.window),
      context_(tokens.context != 0 ? tokens.context : plan_.spec.default_context),
      residual_(tokens.ids.size(), plan_.spec.width) {
  require_room_to_calibrate(plan_, tokens.ids.size());
  std::multimap<size_t, size_t> places;
  for (size_t place = 0; place < tokens.ids.size(); ++place) places.emplace(tokens.ids[place], place);
  const ChannelScales& scales = plan_.stack->embedding.channel_scales;
  reader.visit(reader.embedding(), [&](size_t token, const float* values) {
    for (auto [place, end] = places.equal_range(token); place != end; ++place) {
      float* row = residual_[place->second];
      std::copy_n(values, residual_.columns, row);
      if (scales) compute_.isa.rows().multiply(scales->data(), residual_.columns, row);
      if (const auto& rotation = plan_.stack->embedding.rotation) rotation->restore_row(row);
      compute_.isa.rows().scale(row, plan_.spec.embedding_scale, residual_.columns, row);
    }
  });
  if (plan_.stack->layer_embeddings) embed_for_layers(reader, tokens.ids);
}

void CalibrationPass::embed_for_layers(const ModelReader& reader, std::span<const Token> ids) {
  std::map<size_t, size_t> rows;
  for (const Token id : ids) layer_input_rows_.push_back(rows.try_emplace(id, rows.size()).first->second);
  const Floats embeddings(rows.size(), residual_.columns);
  for (size_t place = 0; place < ids.size(); ++place)
    std::copy_n(residual_[place], residual_.columns, embeddings[layer_input_rows_[place]]);

  const SourceRows& stored = reader.matrix("per_layer_model_proj.weight");
  require_room(memory_room(), static_cast<double>(rows.size() * stored.count * sizeof(float)),
               fmt::format("calibrating on {} tokens", ids.size()), "lower --calibration-tokens");
  const Floats projection(stored.count, stored.inputs());
  reader.read(stored, projection);
  layer_inputs_ = Floats(rows.size(), stored.count);
  add_product(embeddings, transposed(projection), 1, layer_inputs_, compute_);
  reader.visit(reader.matrix("per_layer_token_embd.weight"), [&](size_t token, const float* values) {
    if (!rows.contains(token)) return;
    std::vector<float> looked_up(values, values + stored.count);
    plan_.stack->layer_embeddings->combine(plan_.spec, compute_.isa.rows(), looked_up.data(),
                                           layer_inputs_[rows.at(token)]);
  });
}

void CalibrationPass::keep_if_shared(const Site& site, const Matrix& rows, size_t first_token) {
  if (site.kind == Site::Kind::input || plan_.stack->table.caches[site.index].sharing_blocks.empty()) return;
  Floats& kept = shared_caches_[site.index][site.kind == Site::Kind::keys ? 0 : 1];
  if (kept.rows == 0) kept = Floats(residual_.rows, rows.columns);
  copy_rows(rows, kept.row_range(first_token, rows.rows));
}

void CalibrationPass::fill_shared_caches(size_t block, size_t first_token, StateStore& state) const {
  for (const auto& [cache, kept] : shared_caches_) {
    if (!plan_.stack->table.caches[cache].is_shared_with(block)) continue;
    const CacheShape& shape = state.caches()[cache].shape();
    for (size_t position = 0; position < state.length(0); ++position) {
      for (size_t head = 0; head < shape.heads; ++head) {
        state.store_key(cache, {0, position}, head, kept[0][first_token + position] + head * shape.head_size);
        state.store_value(cache, {0, position}, head, kept[1][first_token + position] + head * shape.head_size);
      }
    }
  }
}

void CalibrationPass::run_block(size_t index, const Observer& observer) {
  StateStore state(state_of_block(plan_.stack->table, index), compute_.isa, CacheFormats::named("f32"));
  Autotuner autotuner({.measures = false});
  size_t first = 0;
  const auto observe = [&](const Site& site, const Matrix& shown) {
    keep_if_shared(site, shown, first);
    if (observer) observer(site, shown);
  };
  Step step(plan_.spec, compute_.isa, state, compute_.pool, autotuner, {context_, observe});
  std::vector<Row> rows(window_);
  for (size_t position = 0; position < window_; ++position) rows[position].position = position;

  for (; first < residual_.rows; first += window_) {
    const Matrix window = residual_.row_range(first, std::min(window_, residual_.rows - first));
    state.rewind(0, 0);
    state.extend(0, window.rows);
    // Windows of one length have the same places and RoPE angles.
    if (step.rows() != window.rows) step.begin(std::span(rows).first(window.rows));
    copy_rows(window, step.residual());
    for (size_t row = 0; row < window.rows && layer_inputs_.rows != 0; ++row) {
      std::copy_n(layer_inputs_[layer_input_rows_[first + row]], layer_inputs_.columns, step.layer_inputs()[row]);
    }
    fill_shared_caches(index, first, state);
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
