#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <limits>
#include <string_view>
#include <vector>

#include "model/tensor_name.h"
#include "ops/linear.h"
#include "ops/matrix.h"
#include "ops/state/state_store.h"

namespace lowbit {

/// An RMS norm, or with a bias a LayerNorm, which first subtracts the mean. Empty where a family has no such norm.
struct Norm {
  std::vector<float> weights{};  ///< [width]
  std::vector<float> bias{};     ///< [width], or empty

  bool empty() const { return weights.empty(); }
};

/// The values of a ParameterName, row after row.
using Parameter = std::vector<float>;

/// The ranges that a matrix's input and output are clamped to, as in Gemma 4's vision tower.
struct Clamps {
  struct Range {
    float low = -std::numeric_limits<float>::infinity();
    float high = std::numeric_limits<float>::infinity();
  };

  Range input{};
  Range output{};
};

/// Matrices that read one input, such as Q, K and V. Each is [outputs, inputs].
struct Projections {
  /// Where they stand: in TensorTable::projections, in the stack's blocks, and among the model's layers.
  size_t index;
  size_t block;
  size_t layer;
  /// Their name in a profile, such as "qkv".
  std::string_view operation;
  std::vector<Linear> linears{};

  /// The norm that is the last step in making the input, or null.
  Norm* norm = nullptr;
  /// The projections of the same block from whose outputs the input is made; null if it is the block's own input.
  /// Without a norm, the input is linear in the outputs of the last of those.
  const Projections* source = nullptr;
  /// Where the input is wider than those outputs, each head of this size of theirs feeds several heads of the input.
  size_t head_size = 1;
  /// Whether scales on the input's channels can be undone in `norm`, or else in the rows of `source`, as smoothing
  /// needs.
  bool can_rescale = true;
  bool is_expert = false;
  /// The share of a step's rows that they get on average, which for an expert may be below 1.
  double row_share = 1;
  /// A router's weights and input are never rounded.
  bool is_exact = false;
  /// By linear, up to the last that has any.
  std::vector<Clamps> clamps{};

  /// For each linear, by which an adapter finds it. Empty for an expert.
  std::vector<MatrixName> names{};

  size_t inputs() const { return linears.front().weights().inputs; }
};

/// A KV cache, and the matrices whose outputs it stores.
struct CacheOwner {
  size_t block;
  size_t layer;
  const Linear* keys;
  const Linear* values;
  std::vector<size_t> sharing_blocks{};  ///< The later blocks that read it too.

  bool is_shared_with(size_t reader) const { return std::ranges::count(sharing_blocks, reader) != 0; }
};

/// All the weights and state that a model's blocks have asked their Binder for, in the order of their use. Whatever
/// treats every block alike walks this: packing, fingerprints, memory estimates, calibration and reports.
struct TensorTable {
  std::deque<Projections> projections;
  std::deque<Norm> norms;
  std::deque<Parameter> parameters;
  StateShape state;
  std::vector<CacheOwner> caches;   ///< In the order of `state.caches`.
  std::vector<size_t> slot_owners;  ///< The block of each of `state.slots`.

  /// The matrices of all the projections.
  std::vector<const Linear*> linears() const {
    std::vector<const Linear*> all;
    for (const Projections& each : projections) {
      for (const Linear& linear : each.linears) all.push_back(&linear);
    }
    return all;
  }
};

/// Activations that are about to be rounded. An input is shown after any rotation that its matrices have.
struct Site {
  enum class Kind {
    input,  ///< Of TensorTable::projections[index].
    keys,   ///< Of TensorTable::caches[index]: after RoPE and before any rotation, with the heads side by side.
    values,
  };

  Kind kind;
  size_t index;
};

/// Is shown a step's activations, [rows, width], on the thread that runs the step. Past the last block that writes
/// state, only the rows that want logits are left.
using Observer = std::function<void(const Site& site, const Matrix& rows)>;

}  // namespace lowbit
