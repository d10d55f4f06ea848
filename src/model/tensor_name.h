#pragma once

#include <cstddef>
#include <string_view>

namespace lowbit {

/// A tensor's name in each container, without "weight" or "bias" and, in a layer, without the layer's prefix.
/// An empty name means that the family has no such tensor.
struct TensorName {
  /// Where each expert has a tensor of its own, "{}" stands for its number.
  std::string_view hugging_face{};
  std::string_view gguf{};
};

/// A matrix that a block asks for. Those of one input that have the same name are stacked in one tensor, in order.
struct MatrixName {
  TensorName name;
  size_t outputs;
  /// The size of its heads if RoPE turns them, and else 0. Some GGUF files order the rows of such heads differently.
  size_t rope_head = 0;
  /// Its name when it is not stacked, under which stacked weights may have their bias too.
  TensorName unstacked{};
};

/// One of the experts whose matrices a tensor [experts, outputs, inputs] holds.
struct ExpertIndex {
  size_t index;
  size_t count;
};

}  // namespace lowbit
