#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <vector>

#include "model/adapter.h"
#include "model/outputs/head_rescorer.h"
#include "model/profile.h"
#include "model/row.h"
#include "model/spec.h"
#include "model/tensor_table.h"
#include "ops/attention.h"
#include "ops/multiplier.h"

namespace lowbit {

struct StepOptions {
  /// Of the context, which chooses LongRoPE's frequencies.
  size_t context_length;
  Observer observer{};
  Profile* profile = nullptr;
};

/// One batch of rows on its way through a Stack: its activations, and all that a block computes with. It profiles each
/// operation, and shows the observer its input. The references must outlive it.
class Step {
 public:
  Step(const ModelSpec& spec, const Isa& isa, StateStore& state, ThreadPool& pool, Autotuner& autotuner,
       StepOptions options);

  // ---- For the stack ----

  /// The state store has room for the rows already.
  void begin(std::span<const Row> rows);
  /// After `begin`: gives each row the adapters of its mask.
  void use_adapters(std::span<const Adapter> adapters, std::vector<AdapterMask> masks);
  /// residual = the rows' embeddings, and normed = norm(residual).
  void embed(const PackedMatrix& table, const Norm& norm);
  void start_block(bool writes_last_state);
  /// Whether the block has come to matrices without tiles. Their input is shown to the observer, which is how
  /// calibration collects it before it quantizes them, and the rest of the block is skipped.
  bool is_cut_short() const { return is_cut_short_; }
  /// Adds a block's branch as in StackedBlock, and then normed = next_norm(residual). An empty norm is left out.
  void add_and_normalize(const Matrix& update, const Norm& post_norm, float residual_factor, const Norm& next_norm);
  /// These two are [rows, width].
  const Matrix& residual() const { return residual_; }
  const Matrix& normed() const { return normed_; }

  /// These two are of a row as the step began.
  Token token(size_t row) const { return rows_[row].token; }
  size_t token_type(size_t row) const { return rows_[row].token_type; }
  /// [rows, layers * layer_input_width]: what LayerEmbeddings gives each layer.
  const Matrix& layer_inputs() const { return layer_inputs_; }

  // ---- For blocks ----

  size_t rows() const { return places_.size(); }
  std::span<const Place> places() const { return places_; }
  /// Memory that lasts until the next block starts.
  Matrix scratch(size_t rows, size_t columns);

  /// Each of these applies the norm that the projections have for an input made within the block, in place, and then
  /// multiplies.
  /// ys[i] = linears[i] x.
  void multiply(const Projections& projections, const Matrix& x, std::initializer_list<Matrix> ys,
                const Multiplier::HeadEpilogue* heads = nullptr);
  /// y = activation(gate x) * (up x), for the two linears gate and up, or activation(up x) for one.
  void multiply_gated(const Projections& projections, Gate activation, const Matrix& x, const Matrix& y);

  /// An expert's projections, with the rows that are routed to it.
  struct ExpertRows {
    const Projections& projections;
    Matrix x;
    Matrix y;
  };
  /// As `multiply` for one linear, or `multiply_gated` for two, on every expert in one parallel loop.
  void multiply_experts(std::span<const ExpertRows> experts, Gate activation);

  /// y = norm(x), row by row. With an empty norm, y is left as it is.
  void normalize(const Matrix& x, const Norm& norm, const Matrix& y);
  /// Applies a norm to one row or head, on this thread.
  void normalize(const float* x, const Norm& norm, float* y) const;
  /// Applies ModelSpec::ropes[rope] to one head of a row, on this thread.
  void rotate(size_t rope, size_t row, float* head) const;

  /// A block may call this as soon as it has written its state. After the last such block, later tokens need nothing
  /// more of the rows that want no output. So those are dropped: from the step, and from `pending`, which is returned.
  Matrix drop_finished_rows(Matrix pending);
  /// As Attention::attend, at the rows' places.
  void attend(size_t cache, float scale, std::span<const float> sinks, const Matrix& queries, const Matrix& outputs);
  void show(const Site& site, const Matrix& rows) const;

  const ModelSpec& spec() const { return spec_; }
  const RowKernels& kernels() const { return kernels_; }
  StateStore& state() const { return state_; }
  ThreadPool& pool() const { return pool_; }
  Profiler& profiler() { return profiler_; }
  /// These two are for the output stage, whose matrices are in no Projections.
  Multiplier& multiplier() { return multiplier_; }
  HeadRescorer& rescorer() { return rescorer_; }

 private:
  /// Returns whether the projections have tiles.
  bool prepare_input(const Projections& projections, const Matrix& x);
  std::span<const Multiplier::AdaptedRows> adapted_rows(const Projections& projections);
  /// Each matrix has its own input here, so they go one after another.
  void multiply_clamped(const Projections& projections, const Matrix& x, std::initializer_list<Matrix> ys,
                        const Multiplier::HeadEpilogue* heads);
  void multiply_gated_clamped(const Projections& projections, Gate activation, const Matrix& x, const Matrix& y);
  void charge(const Projections& projections, size_t rows);

  const ModelSpec& spec_;
  const RowKernels& kernels_;
  StateStore& state_;
  ThreadPool& pool_;
  Multiplier multiplier_;
  Attention attention_;
  HeadRescorer rescorer_;
  Observer observer_;
  Profiler profiler_;
  std::vector<const Rope*> ropes_;

  std::span<const Row> rows_;  ///< As the step began.
  std::vector<Place> places_;
  std::span<const Adapter> adapters_;
  std::vector<AdapterMask> adapter_masks_;  ///< By row; empty without adapters.
  std::vector<Multiplier::AdaptedRows> adapted_rows_;
  Matrix residual_;
  Matrix normed_;
  Matrix layer_inputs_;
  Matrix angles_;  ///< [rows, ropes, angles_per_rope_]: the cosines of a rope's pairs, and then their sines.
  size_t angles_per_rope_ = 0;
  bool writes_last_state_ = false;
  bool is_cut_short_ = false;
  std::vector<Multiplier::RowGroup> groups_;
  struct {
    Buffer residual, normed, layer_inputs, angles;
    std::vector<Buffer> scratch;
    size_t scratch_used = 0;
  } memory_;
};

}  // namespace lowbit
