#include "model/binder.h"

#include "model/load/loader.h"

namespace lowbit {

void Binder::start_layer(size_t layer) {
  layer_ = layer;
  loader_.start_layer(layer);
}

bool Binder::has(const TensorName& name) const {
  return loader_.has(name);
}

Norm& Binder::bind_norm(const TensorName& name, size_t size) {
  Norm& norm = stack_.table.norms.emplace_back();
  if (!name.gguf.empty()) loader_.read_norm(name, size, norm);
  return norm;
}

Projections& Binder::add_projections(std::string_view operation, const ProjectionInput& input) {
  TensorTable& table = stack_.table;
  Projections& added = table.projections.emplace_back(
      Projections{table.projections.size(), stack_.blocks.size() - 1, layer_, operation});
  added.source = input.source;
  added.head_size = input.head_size;
  if (input.source == nullptr) added.norm = stack_.blocks.back().norm;
  if (!input.norm.gguf.empty()) added.norm = &bind_norm(input.norm, input.width);
  return added;
}

const Projections& Binder::projections(std::string_view operation, const ProjectionInput& input,
                                       std::initializer_list<MatrixName> matrices) {
  Projections& added = add_projections(operation, input);
  loader_.read_matrices(matrices, input.width, std::nullopt, added);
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

const Projections& Binder::router(const MatrixName& matrix) {
  Projections& added = add_projections("router", {spec_.width});
  added.is_exact = true;
  loader_.read_matrices({&matrix, 1}, spec_.width, std::nullopt, added);
  return added;
}

size_t Binder::pages(CacheShape shape, const Linear& keys, const Linear& values) {
  TensorTable& table = stack_.table;
  stack_.last_stateful_block = stack_.blocks.size() - 1;
  shape.ranges = loader_.read_cache_ranges(keys, values);
  table.state.caches.push_back(shape);
  table.caches.push_back({stack_.blocks.size() - 1, layer_, &keys, &values});
  return table.caches.size() - 1;
}

size_t Binder::slot(size_t floats) {
  stack_.last_stateful_block = stack_.blocks.size() - 1;
  stack_.table.state.slots.push_back(floats);
  return stack_.table.state.slots.size() - 1;
}

}  // namespace lowbit
