#include "model/blocks/attention.h"

#include <algorithm>
#include <array>
#include <optional>

#include "model/step.h"

namespace lowbit {
namespace {

/// Up to so many rows, a head is finished by the thread that completes its projection. With more, that would keep the
/// others waiting for longer than a barrier does.
constexpr size_t kMostRowsFinishedInProduct = 16;

constexpr AttentionTensors kUnstacked;

class AttentionBlock final : public Block {
 public:
  AttentionBlock(Binder& binder, const AttentionTensors& tensors)
      : heads_(binder.spec().heads),
        kv_heads_(binder.spec().kv_heads),
        head_size_(binder.spec().head_size),
        scale_(binder.spec().attention_scale),
        rope_(binder.layer().rope),
        qkv_(binder.projections("qkv", {binder.spec().width},
                                {{tensors.query, heads_ * head_size_, head_size_, kUnstacked.query},
                                 {tensors.key, kv_heads_ * head_size_, head_size_, kUnstacked.key},
                                 {tensors.value, kv_heads_ * head_size_, 0, kUnstacked.value}})),
        query_norm_(binder.norm(tensors.query_norm, head_size_)),
        key_norm_(binder.norm(tensors.key_norm, head_size_)),
        cache_(
            binder.pages({kv_heads_, head_size_, binder.layer().window}, qkv_.linears[kKeys], qkv_.linears[kValues])),
        output_(binder.projections("attention_output", {heads_ * head_size_, &qkv_, tensors.output_norm, head_size_},
                                   {{tensors.output, binder.spec().width}})) {}

  Matrix run(Step& step, const Matrix& x) const override {
    const Matrix queries = step.drop_finished_rows(project_and_cache(step, x));
    if (queries.rows == 0) return {};
    const Matrix attended = step.scratch(queries.rows, queries.columns);
    step.attend(cache_, scale_, queries, attended);
    const Matrix update = step.scratch(queries.rows, x.columns);
    step.multiply(output_, attended, {update});
    return update;
  }

 private:
  enum Side : size_t { kQueries, kKeys, kValues };
  /// By Side: [rows, heads * head_size] for the queries, and [rows, kv_heads * head_size] for the others.
  using Sides = std::array<Matrix, 3>;

  /// Returns the queries.
  Matrix project_and_cache(Step& step, const Matrix& x) const {
    const Sides sides = {step.scratch(x.rows, heads_ * head_size_), step.scratch(x.rows, kv_heads_ * head_size_),
                         step.scratch(x.rows, kv_heads_ * head_size_)};
    const auto finish = [&](size_t side, size_t head) { finish_head(step, sides, side, head, 0, x.rows); };
    const Multiplier::HeadEpilogue epilogue{head_size_, std::cref(finish)};
    const bool finishes_in_product = x.rows <= kMostRowsFinishedInProduct;
    step.multiply(qkv_, x, {sides[kQueries], sides[kKeys], sides[kValues]}, finishes_in_product ? &epilogue : nullptr);
    if (!finishes_in_product) finish_heads(step, sides);
    step.show({Site::Kind::keys, cache_}, sides[kKeys]);
    step.show({Site::Kind::values, cache_}, sides[kValues]);
    return sides[kQueries];
  }

  /// Neighbouring positions share the cache lines of a head's keys, so a thread takes a head, not a row.
  void finish_heads(Step& step, const Sides& sides) const {
    const size_t group = heads_ / kv_heads_;
    const size_t chunks = ceil_div(step.rows(), kChunk);
    step.pool().for_each(kv_heads_ * chunks, [&](size_t item, int /*worker*/) {
      const size_t head = item / chunks;
      const size_t first = item % chunks * kChunk;
      const size_t end = std::min(first + kChunk, step.rows());
      for (size_t query = head * group; query < (head + 1) * group; ++query) {
        finish_head(step, sides, kQueries, query, first, end);
      }
      finish_head(step, sides, kKeys, head, first, end);
      finish_head(step, sides, kValues, head, first, end);
    });
    step.profiler().finish("rope_and_cache");
  }

  /// Applies QK-norm and RoPE, then caches K and V, for one head of some rows.
  void finish_head(const Step& step, const Sides& sides, size_t side, size_t head, size_t first_row,
                   size_t end_row) const {
    for (size_t row = first_row; row < end_row; ++row) {
      float* values = sides[side][row] + head * head_size_;
      if (side != kValues) {
        step.normalize(values, side == kQueries ? query_norm_ : key_norm_, values);
        if (rope_) step.rotate(*rope_, row, values);
      }
      if (side == kKeys) step.state().store_key(cache_, step.places()[row], head, values);
      if (side == kValues) step.state().store_value(cache_, step.places()[row], head, values);
    }
  }

  size_t heads_;
  size_t kv_heads_;
  size_t head_size_;
  float scale_;
  std::optional<size_t> rope_;
  const Projections& qkv_;  ///< [heads * head_size, width], and twice [kv_heads * head_size, width]
  const Norm& query_norm_;  ///< [head_size]
  const Norm& key_norm_;
  size_t cache_;
  const Projections& output_;  ///< [width, heads * head_size]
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
  binder.add_block<AttentionBlock>(tensors);
}

}  // namespace lowbit
