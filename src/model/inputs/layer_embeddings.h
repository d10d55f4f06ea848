#pragma once

#include <variant>

#include "model/inputs/mapped_table.h"
#include "model/spec.h"
#include "model/tensor_table.h"

namespace lowbit {

class Step;

/// Gemma 4's second embedding of a token, which gives every layer an input of its own:
///
///     (norm(projection(embedding) / √width) + table[token] √n) / √2, where n is ModelSpec::layer_input_width
struct LayerEmbeddings {
  /// Fills the step's layer inputs. Its residual still holds the embeddings.
  void run(Step& step) const;
  /// Turns one token's `projected` into its inputs. Both it and `looked_up`, which is changed too, are [layers * n].
  void combine(const ModelSpec& spec, const RowKernels& kernels, float* looked_up, float* projected) const;

  /// [vocabulary, layers * n], half of a small model's weights. A packed file has it in tiles.
  std::variant<PackedMatrix, MappedTable> table;
  Linear projection;  ///< [layers * n, width]
  Norm norm;          ///< [n]
};

}  // namespace lowbit
