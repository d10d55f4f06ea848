#include "model/head_finisher.h"

#include <algorithm>

namespace lowbit {

HeadFinisher::HeadFinisher(const ModelSpec& spec, size_t context_length, const RowKernels& kernels, ThreadPool& pool)
    : spec_(spec), kernels_(kernels), pool_(pool) {
  for (const RopeSpec& rope : spec.ropes) ropes_.push_back(&rope.for_context(context_length));
}

void HeadFinisher::start_batch(size_t rows) {
  angles_ = matrix_in(memory_, rows, ropes_.size() * spec_.head_size);
}

void HeadFinisher::set_position(size_t row, size_t position) const {
  for (size_t rope = 0; rope < ropes_.size(); ++rope) {
    float* cos = angles_[row] + rope * spec_.head_size;
    ropes_[rope]->angles(position, cos, cos + ropes_[rope]->pairs());
  }
}

void HeadFinisher::finish(const LayerSpec& layer, const Heads& heads, std::span<const Place> places, KvCache& cache,
                          size_t cache_layer) const {
  const size_t group = spec_.heads / spec_.kv_heads;
  const size_t size = spec_.head_size;
  const auto finish_head = [&](size_t head, size_t row) {
    for (size_t query = head * group; query < (head + 1) * group; ++query) {
      normalize_and_turn(heads.queries[row] + query * size, heads.query_norm, layer, row);
    }
    normalize_and_turn(heads.keys[row] + head * size, heads.key_norm, layer, row);
    cache.store(cache_layer, places[row], head, heads.keys[row] + head * size, heads.values[row] + head * size);
  };
  // Neighbouring positions share the cache lines of a head's keys, so a thread takes a head, not a row.
  const size_t stretches = ceil_div(places.size(), kChunk);
  pool_.for_each(spec_.kv_heads * stretches, [&](size_t item, int /*worker*/) {
    const size_t first = item % stretches * kChunk;
    for (size_t row = first; row < std::min(first + kChunk, places.size()); ++row) finish_head(item / stretches, row);
  });
}

void HeadFinisher::normalize_and_turn(float* head, const Norm& norm, const LayerSpec& layer, size_t row) const {
  if (!norm.empty()) kernels_.rms_norm(head, norm.data(), norm.size(), spec_.norm_epsilon, head);
  if (!layer.rope) return;
  const size_t pairs = ropes_[*layer.rope]->pairs();
  const float* cos = angles_[row] + *layer.rope * spec_.head_size;
  kernels_.rotate(cos, cos + pairs, pairs, head);
}

}  // namespace lowbit
