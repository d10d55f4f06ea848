#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace lowbit {

/// A tensor's name in each container, without "weight" or "bias" and, in a layer, without the layer's prefix.
/// An empty name means that the family has no such tensor.
struct TensorName {
  /// Where each expert has a tensor of its own, "{}" stands for its number.
  std::string_view hugging_face{};
  std::string_view gguf{};
};

/// A folder has the heads that share a key head side by side. GGUF has the first head of every group, then the second
/// of every group, and so on. This is that reordering, of the rows or the columns from `first` on.
struct HeadTiling {
  size_t groups = 0;  ///< 0 if the two orders are the same.
  size_t heads = 0;
  size_t head_size = 1;
  size_t first = 0;

  size_t gguf_index(size_t index) const {
    if (groups == 0 || index < first) return index;
    const size_t head = (index - first) / head_size;
    const size_t group_size = heads / groups;
    return first + (head % group_size * groups + head / group_size) * head_size + (index - first) % head_size;
  }
};

/// A small tensor that is neither a norm nor a matrix, and is kept in f32.
struct ParameterName {
  /// Unlike other names, these include any ending such as "weight".
  TensorName name;
  /// As GGUF has it. A checkpoint may add or drop dimensions of size 1.
  std::vector<size_t> shape;
  HeadTiling row_tiling{};
  /// Turns a value in a folder into the one that GGUF would have.
  float (*from_folder)(float) = nullptr;
  /// The rows that a folder has before those of `shape`.
  size_t unused_rows = 0;
  bool may_be_quantized = false;
};

/// A matrix that a block asks for. Those of one input that have the same name are stacked in one tensor, in order.
struct MatrixName {
  TensorName name;
  size_t outputs;
  /// The size of its heads if RoPE turns them, and else 0. Some GGUF files order the rows of such heads differently.
  size_t rope_head = 0;
  /// Its name when it is not stacked, under which stacked weights may have their bias too.
  TensorName unstacked{};
  HeadTiling row_tiling{};
  HeadTiling column_tiling{};
};

/// One of the experts whose matrices a tensor [experts, outputs, inputs] holds.
struct ExpertIndex {
  size_t index;
  size_t count;
};

}  // namespace lowbit
