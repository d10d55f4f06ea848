#include "model/binder.h"

#include "model/load/loader.h"

namespace lowbit {

void Binder::start_layer(size_t layer) {
  layer_ = layer;
  loader_.start_layer(layer);
}

const Config& Binder::config() const {
  return loader_.config();
}

bool Binder::has(const TensorName& name) const {
  return loader_.has(name);
}

size_t Binder::parameter_size(const TensorName& name) const {
  return loader_.parameter_size(name);
}

bool Binder::has_parameter(const TensorName& name) const {
  return loader_.has_parameter(name);
}

void Binder::pass_over(const TensorName& name) {
  loader_.pass_over(name);
}

const Parameter& Binder::parameter(const ParameterName& name) {
  Parameter& parameter = stack_.table.parameters.emplace_back();
  loader_.read_parameter(name, parameter);
  return parameter;
}

Norm& Binder::bind_norm(const TensorName& name, size_t size) {
  Norm& norm = stack_.table.norms.emplace_back();
  if (!name.gguf.empty()) loader_.read_norm(name, size, norm, spec_.has_layer_norms);
  return norm;
}

Projections& Binder::add_projections(std::string_view operation, const ProjectionInput& input) {
  TensorTable& table = stack_.table;
  Projections& added = table.projections.emplace_back(
      Projections{table.projections.size(), stack_.blocks.size() - 1, layer_, operation});
  added.source = input.source;
  added.head_size = input.head_size;
  // A LayerNorm's bias would have to be rescaled too, and an encoder's also feeds the residual.
  added.can_rescale = input.can_rescale && (input.source != nullptr || !spec_.has_layer_norms);
  if (input.source == nullptr && added.can_rescale) added.norm = stack_.blocks.back().norm;
  if (!input.norm.gguf.empty()) added.norm = &bind_norm(input.norm, input.width);
  return added;
}

const Projections& Binder::projections(std::string_view operation, const ProjectionInput& input,
                                       const std::vector<MatrixName>& matrices) {
  Projections& added = add_projections(operation, input);
  loader_.read_matrices(matrices, input.width, std::nullopt, added);
  added.names = matrices;
  return added;
}

const Projections& Binder::expert(std::string_view operation, ExpertIndex expert, size_t used,
                                  const ProjectionInput& input, std::initializer_list<MatrixName> matrices) {
  Projections& added = add_projections(operation, input);
  added.is_expert = true;
  added.row_share = static_cast<double>(used) / static_cast<double>(expert.count);
  loader_.read_matrices(matrices, input.width, expert, added);
  return added;
}

const Projections& Binder::unquantized_projections(std::string_view operation, const ProjectionInput& input,
                                                   const std::vector<MatrixName>& matrices) {
  Projections& added = add_projections(operation, input);
  added.is_exact = true;
  loader_.read_matrices(matrices, input.width, std::nullopt, added);
  added.names = matrices;
  return added;
}

size_t Binder::pages(CacheShape shape, const Linear& keys, const Linear& values) {
  TensorTable& table = stack_.table;
  stack_.last_stateful_block = stack_.blocks.size() - 1;
  if (stack_.reuses_one_cache && !table.caches.empty()) return 0;
  shape.has_picture_mask = spec_.pictures.rows_see_each_other;
  shape.ranges = loader_.read_cache_ranges(keys, values);
  table.state.caches.push_back(shape);
  table.caches.push_back({stack_.blocks.size() - 1, layer_, &keys, &values});
  return table.caches.size() - 1;
}

size_t Binder::shared_pages(size_t layer) {
  std::vector<CacheOwner>& caches = stack_.table.caches;
  const auto owner = std::ranges::find(caches, layer, &CacheOwner::layer);
  owner->sharing_blocks.push_back(stack_.blocks.size() - 1);
  return owner - caches.begin();
}

size_t Binder::slot(size_t floats) {
  stack_.last_stateful_block = stack_.blocks.size() - 1;
  stack_.table.slot_owners.push_back(stack_.last_stateful_block);
  stack_.table.state.slots.push_back(floats);
  return stack_.table.state.slots.size() - 1;
}

}  // namespace lowbit
