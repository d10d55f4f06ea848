#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "base/token.h"
#include "lab/quantize/model_reader.h"

namespace lowbit {

/// Sequences of one length, end to end; the last may be shorter.
struct CalibrationTokens {
  std::vector<Token> ids;
  size_t window = 0;
  size_t context = 0;  ///< As in ContextOptions::length, which chooses LongRoPE's frequencies.
};

/// Takes all the tokens through one of the plan's blocks before any goes through the next. So a matrix can be quantized
/// for the inputs that it really gets, and only one block need be in memory.
class CalibrationPass {
 public:
  CalibrationPass(const ModelReader& reader, const CalibrationTokens& tokens);

  /// Runs the block, a window at a time, as far as its matrices have tiles. If they all do, the residual moves on.
  void run_block(size_t index, const Observer& observer = {});
  /// The same, and returns the inputs of the `count` rows of the table from `first` on, each [rows, inputs].
  std::vector<Floats> collect_inputs(size_t block, size_t first, size_t count);
  /// [tokens, width]
  const Matrix& residual() const { return residual_; }
  size_t window() const { return window_; }

 private:
  /// The keys and the values that a block has cached, each [tokens, KV heads * head size].
  using CachedRows = std::array<Floats, 2>;

  void embed_for_layers(const ModelReader& reader, std::span<const Token> ids);
  void keep_if_shared(const Site& site, const Matrix& rows, size_t first_token);
  void fill_shared_caches(size_t block, size_t first_token, StateStore& state) const;

  const ModelPlan& plan_;
  ComputeContext compute_;
  size_t window_;
  size_t context_;
  Floats residual_;
  /// What LayerEmbeddings gives, which depends on the token alone: a row for each distinct one, and each token's row.
  Floats layer_inputs_;
  std::vector<size_t> layer_input_rows_;
  /// By cache, for those that later blocks read.
  std::map<size_t, CachedRows> shared_caches_;
};

/// An Error unless the activations of so many tokens fit in memory.
void require_room_to_calibrate(const ModelPlan& plan, size_t tokens);

/// `to` has at least as many rows as `from`.
void copy_rows(const Matrix& from, const Matrix& to);

}  // namespace lowbit
