#include "model/blocks/attention.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "base/exact_math.h"
#include "model/step.h"

namespace lowbit {
namespace {

/// Up to so many rows, a head is finished by the thread that completes its projection. With more, that would keep the
/// others waiting for longer than a barrier does.
constexpr size_t kMostRowsFinishedInProduct = 16;

constexpr AttentionTensors kUnstacked;

/// The queries, and then as many of the keys and the values as the layer has matrices for.
std::vector<MatrixName> input_matrices(const Binder& binder, const AttentionTensors& tensors) {
  const auto& [ffn_width, kv_heads, head_size] = binder.layer().shape;
  const size_t query_width = binder.spec().heads * head_size * (tensors.has_gates ? 2 : 1);
  std::vector<MatrixName> matrices = {{tensors.query, query_width, head_size, kUnstacked.query}};
  if (binder.layer().kv_source) return matrices;
  matrices.push_back({tensors.key, kv_heads * head_size, head_size, kUnstacked.key});
  if (!tensors.takes_keys_as_values) matrices.push_back({tensors.value, kv_heads * head_size, 0, kUnstacked.value});
  return matrices;
}

class AttentionBlock final : public Block {
 public:
  AttentionBlock(Binder& binder, const AttentionTensors& tensors)
      : heads_(binder.spec().heads),
        kv_heads_(binder.layer().shape.kv_heads),
        head_size_(binder.layer().shape.head_size),
        has_gates_(tensors.has_gates),
        rope_(binder.layer().rope),
        qkv_(binder.projections("qkv", {binder.spec().width}, input_matrices(binder, tensors))),
        query_norm_(binder.norm(tensors.query_norm, head_size_)),
        key_norm_(binder.norm(has_side(kKeys) ? tensors.key_norm : TensorName(), head_size_)),
        value_norm_{std::vector<float>(tensors.normalizes_values ? head_size_ : 0, 1.0F)},
        sinks_(tensors.sinks.gguf.empty() ? Parameter() : binder.parameter({tensors.sinks, {heads_}})),
        cache_(has_side(kKeys) ? binder.pages({kv_heads_, head_size_, binder.layer().window}, qkv_.linears[kKeys],
                                              qkv_.linears.back())
                               : binder.shared_pages(*binder.layer().kv_source)),
        head_gates_(
            tensors.head_gates.gguf.empty()
                ? nullptr
                : &binder.unquantized_projections("head_gates", {binder.spec().width}, {{tensors.head_gates, heads_}})),
        output_(binder.projections(
            "attention_output",
            {heads_ * head_size_, &qkv_, tensors.output_norm, head_size_, has_side(kValues) && value_norm_.empty()},
            {{tensors.output, binder.spec().width}})) {}

  Matrix run(Step& step, const Matrix& x) const override {
    // The heads' gates stand beside the queries, so that both lose the same rows.
    const size_t query_width = qkv_.linears[kQueries].weights().outputs;
    const Matrix pending = step.scratch(x.rows, query_width + (head_gates_ != nullptr ? heads_ : 0));
    project_and_cache(step, x, pending.column_range(0, query_width));
    if (head_gates_ != nullptr) step.multiply(*head_gates_, x, {pending.column_range(query_width, heads_)});
    const Matrix projected = step.drop_finished_rows(pending).column_range(0, query_width);
    if (projected.rows == 0) return {};
    const Matrix attended = step.scratch(projected.rows, heads_ * head_size_);
    step.attend(cache_, step.spec().attention_scale, sinks_, has_gates_ ? without_gates(step, projected) : projected,
                attended);
    if (has_gates_) apply_gates(step, projected, attended);
    if (head_gates_ != nullptr) apply_head_gates(step, pending.column_range(query_width, heads_), attended);
    const Matrix update = step.scratch(projected.rows, x.columns);
    step.multiply(output_, attended, {update});
    return update;
  }

 private:
  enum Side : size_t { kQueries, kKeys, kValues };
  /// By Side: [rows, heads * head_size] for the queries, or twice that with gates, and [rows, kv_heads * head_size] for
  /// the others.
  using Sides = std::array<Matrix, 3>;

  /// Whether the side has a matrix of its own.
  bool has_side(Side side) const { return side < qkv_.linears.size(); }

  void project_and_cache(Step& step, const Matrix& x, const Matrix& queries) const {
    const size_t kv_width = has_side(kKeys) ? kv_heads_ * head_size_ : 0;
    const Sides sides = {queries, step.scratch(x.rows, kv_width), step.scratch(x.rows, kv_width)};
    const auto finish = [&](size_t side, size_t head) { finish_head(step, sides, side, head, 0, x.rows); };
    const Multiplier::HeadEpilogue epilogue{head_size_, std::cref(finish)};
    const bool finishes_in_product = x.rows <= kMostRowsFinishedInProduct;
    step.multiply(qkv_, x, {sides[kQueries], sides[kKeys], has_side(kValues) ? sides[kValues] : Matrix()},
                  finishes_in_product ? &epilogue : nullptr);
    if (!finishes_in_product) finish_heads(step, sides);
    if (has_side(kKeys)) {
      step.show({Site::Kind::keys, cache_}, sides[kKeys]);
      step.show({Site::Kind::values, cache_}, sides[kValues]);
    }
  }

  /// Neighbouring positions share the cache lines of a head's keys, so a thread takes a head, not a row.
  void finish_heads(Step& step, const Sides& sides) const {
    const size_t group = sides[kQueries].columns / head_size_ / kv_heads_;
    const size_t chunks = ceil_div(step.rows(), kChunk);
    step.pool().for_each(kv_heads_ * chunks, [&](size_t item, int /*worker*/) {
      const size_t head = item / chunks;
      const size_t first = item % chunks * kChunk;
      const size_t end = std::min(first + kChunk, step.rows());
      for (size_t query = head * group; query < (head + 1) * group; ++query) {
        finish_head(step, sides, kQueries, query, first, end);
      }
      for (size_t side = kKeys; side < qkv_.linears.size(); ++side) finish_head(step, sides, side, head, first, end);
    });
    step.profiler().finish("rope_and_cache");
  }

  /// Applies QK-norm and RoPE, then caches K and V, for one head of some rows.
  void finish_head(const Step& step, const Sides& sides, size_t side, size_t head, size_t first_row,
                   size_t end_row) const {
    if (side == kQueries && has_gates_ && head % 2 != 0) return;
    for (size_t row = first_row; row < end_row; ++row) {
      const Place place = step.places()[row];
      float* projected = sides[side][row] + head * head_size_;
      if (side == kValues || (side == kKeys && !has_side(kValues))) {
        float* value = sides[kValues][row] + head * head_size_;
        if (side == kKeys) std::copy_n(projected, head_size_, value);
        step.normalize(value, value_norm_, value);
        step.state().store_value(cache_, place, head, value);
      }
      if (side == kValues) continue;
      step.normalize(projected, side == kQueries ? query_norm_ : key_norm_, projected);
      if (rope_) step.rotate(*rope_, row, projected);
      if (side == kKeys) step.state().store_key(cache_, place, head, projected);
      if (side == kQueries) grow_query(step, place.position, projected);
    }
  }

  void grow_query(const Step& step, size_t position, float* query) const {
    const auto& [growth, period] = step.spec().attention_temperature;
    if (growth == 0 || position < period) return;
    const size_t periods = position / period;
    step.kernels().scale(query, static_cast<float>(1 + growth * exact::log(static_cast<double>(1 + periods))),
                         head_size_, query);
  }

  Matrix without_gates(Step& step, const Matrix& projected) const {
    const Matrix queries = step.scratch(projected.rows, heads_ * head_size_);
    const auto copy_row = [&](size_t row, int /*worker*/) {
      for (size_t at = 0; at < queries.columns; at += head_size_)
        std::copy_n(projected[row] + 2 * at, head_size_, queries[row] + at);
    };
    step.pool().for_each(queries.rows, copy_row, kMostRowsAlone);
    return queries;
  }

  void apply_gates(Step& step, const Matrix& projected, const Matrix& attended) const {
    const auto gate_row = [&](size_t row, int /*worker*/) {
      for (size_t at = 0; at < attended.columns; at += head_size_) {
        float* gates = projected[row] + 2 * at + head_size_;
        step.kernels().gate(Gate::sigmoid, attended[row] + at, head_size_, gates);
        std::copy_n(gates, head_size_, attended[row] + at);
      }
    };
    step.pool().for_each(attended.rows, gate_row, kMostRowsAlone);
    step.profiler().finish("attention");
  }

  /// `gates` is [rows, heads], before the sigmoid.
  void apply_head_gates(Step& step, const Matrix& gates, const Matrix& attended) const {
    if (step.is_cut_short()) return;
    const auto gate_row = [&](size_t row, int /*worker*/) {
      for (size_t head = 0; head < heads_; ++head) {
        float* output = attended[row] + head * head_size_;
        step.kernels().scale(output, static_cast<float>(exact::sigmoid(gates[row][head])), head_size_, output);
      }
    };
    step.pool().for_each(attended.rows, gate_row, kMostRowsAlone);
    step.profiler().finish("attention");
  }

  size_t heads_;
  size_t kv_heads_;
  size_t head_size_;
  bool has_gates_;
  std::optional<size_t> rope_;
  const Projections& qkv_;  ///< By Side, each [its columns in Sides, width]
  const Norm& query_norm_;  ///< [head_size]
  const Norm& key_norm_;
  Norm value_norm_;
  Parameter sinks_;  ///< [heads], or empty
  size_t cache_;
  const Projections* head_gates_;  ///< [heads, width], or null
  const Projections& output_;      ///< [width, heads * head_size]
};

}  // namespace

void add_attention(Binder& binder, AttentionTensors tensors) {
  if (binder.has({.gguf = kQueryKeyValueStack.gguf})) {
    tensors.query = tensors.key = tensors.value = kQueryKeyValueStack;
  } else if (binder.has({.gguf = kUnstacked.query.gguf})) {
    tensors.query = kUnstacked.query;
    tensors.key = kUnstacked.key;
    tensors.value = kUnstacked.value;
  }
  // Published checkpoints still hold these in the layers that share a cache.
  if (binder.layer().kv_source) {
    for (const TensorName& unused : {tensors.key, tensors.value, tensors.key_norm}) binder.pass_over(unused);
  }
  binder.add_block<AttentionBlock>(tensors);
}

}  // namespace lowbit
