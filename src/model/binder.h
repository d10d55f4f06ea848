#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

#include "model/stack.h"
#include "model/tensor_name.h"

namespace lowbit {

class Config;
class Loader;

/// What a block knows of the input of some matrices. See Projections for the members.
struct ProjectionInput {
  size_t width;
  /// Null for the block's own input.
  const Projections* source = nullptr;
  /// A norm of the block's that is applied to it, if the family has one.
  TensorName norm{};
  size_t head_size = 1;
  bool can_rescale = true;
};

/// Builds a Stack. A family adds the blocks of each layer, and their constructors ask for weights and state. The binder
/// finds those in the checkpoint, and records them in the stack's TensorTable.
class Binder {
 public:
  Binder(Loader& loader, const ModelSpec& spec, Stack& stack) : loader_(loader), spec_(spec), stack_(stack) {}

  void start_layer(size_t layer);
  const ModelSpec& spec() const { return spec_; }
  /// For a setting that only says which tensors a layer has.
  const Config& config() const;
  size_t layer_index() const { return layer_; }
  const LayerSpec& layer() const { return spec_.layers[layer_]; }
  /// Whether this layer of the checkpoint has weights of that name.
  bool has(const TensorName& name) const;

  bool has_parameter(const TensorName& name) const;
  /// How many values it has; 0 if it is absent.
  size_t parameter_size(const TensorName& name) const;
  /// Lets the checkpoint have weights of that name, which the model does not use.
  void pass_over(const TensorName& name);

  /// Adds `Kind(binder, tensors)`. `tensors.norm` comes before the block, and `tensors.post_norm` after it.
  template <class Kind, class Tensors>
  void add_block(const Tensors& tensors) {
    StackedBlock& added = stack_.blocks.emplace_back(StackedBlock{layer_, &bind_norm(tensors.norm, spec_.width)});
    added.block = std::make_unique<Kind>(*this, tensors);
    added.post_norm = &bind_norm(tensors.post_norm, spec_.width);
  }

  /// After the last block that was added, the whole residual is multiplied by this.
  void scale_residual(float factor) { stack_.blocks.back().residual_factor = factor; }

  const Parameter& parameter(const ParameterName& name);
  const Norm& norm(const TensorName& name, size_t size) { return bind_norm(name, size); }
  const Projections& projections(std::string_view operation, const ProjectionInput& input,
                                 const std::vector<MatrixName>& matrices);
  /// Those of one expert, out of which `used` get each row.
  const Projections& expert(std::string_view operation, ExpertIndex expert, size_t used, const ProjectionInput& input,
                            std::initializer_list<MatrixName> matrices);
  /// Small matrices that steer a block, such as a router. Neither they nor their input are rounded.
  const Projections& unquantized_projections(std::string_view operation, const ProjectionInput& input,
                                             const std::vector<MatrixName>& matrices);

  /// These return the index of the new state in the StateStore.
  size_t pages(CacheShape shape, const Linear& keys, const Linear& values);
  size_t slot(size_t floats);
  /// The index of an earlier layer's KV cache, for this block to read.
  size_t shared_pages(size_t layer);

 private:
  Norm& bind_norm(const TensorName& name, size_t size);
  Projections& add_projections(std::string_view operation, const ProjectionInput& input);

  Loader& loader_;
  const ModelSpec& spec_;
  Stack& stack_;
  size_t layer_ = 0;
};

}  // namespace lowbit
