#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "base/memory.h"
#include "base/read_ahead.h"
#include "model/block.h"
#include "model/inputs/encoder_inputs.h"
#include "model/inputs/layer_embeddings.h"
#include "model/outputs/lm_head.h"
#include "model/outputs/pooler.h"
#include "model/spec.h"
#include "model/tensor_table.h"

namespace lowbit {

class BlobVerifier;
struct PredictionLayer;

/// residual = (residual + residual_scale * post_norm(block(norm(residual)))) * residual_factor
struct StackedBlock {
  size_t layer;
  Norm* norm;
  std::unique_ptr<const Block> block{};
  const Norm* post_norm = nullptr;
  float residual_factor = 1;
};

/// A model's weights and forward pass: token embeddings, a list of blocks on the residual, and the output head.
struct Stack {
  /// Computes the rows that the step has begun with, up to the head. Returns the hidden states after the final norm,
  /// [rows that reach it, width].
  Matrix forward(Step& step) const;
  /// The same, from a step whose residual is filled and normalized for the first block.
  Matrix run_blocks(Step& step) const;

  /// Adds one block's branch to the step's residual, for calibration, which goes through a model block by block.
  void run_block(Step& step, size_t index) const;

  PackedMatrix embedding;  ///< [vocabulary, width]. With a tied head, the same tiles as the head's.
  std::optional<LayerEmbeddings> layer_embeddings;
  std::optional<EncoderInputs> encoder_inputs;
  std::vector<StackedBlock> blocks;
  Norm final_norm;
  LmHead head;
  Pooler pooler;  ///< Takes the head's place if ModelSpec::pools.
  /// Null unless the checkpoint has one and it was loaded. It changes no logit, and its tensors are not in `table`.
  std::shared_ptr<const PredictionLayer> prediction_layer;

  TensorTable table;
  size_t last_stateful_block = 0;
  /// For a stack that gets each sequence whole in one step: every attention block writes over the same KV cache.
  bool reuses_one_cache = false;

  Arena memory;
  /// These two are null unless tiles are read in place from a packed file.
  std::unique_ptr<ReadAhead> mapping;
  std::shared_ptr<const BlobVerifier> verifier;
};

}  // namespace lowbit
