#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "model/spec.h"
#include "model/weights.h"
#include "ops/matrix.h"
#include "ops/state/state_store.h"

namespace lowbit {

/// What befalls each head between its projection and attention: its norm, RoPE, and being stored in the cache. The
/// decoder and calibration both leave that to this class.
class HeadFinisher {
 public:
  /// One layer's, with a row for each token and the heads side by side.
  struct Heads {
    Matrix queries;
    Matrix keys;
    Matrix values;
    const Norm& query_norm;
    const Norm& key_norm;
    const LayerSpec& layer;
    std::span<const Place> places;  ///< By row.
    KvCache& cache;
    size_t cache_layer;
  };

  enum class Side : uint8_t { queries, keys, values };

  HeadFinisher(const ModelSpec& spec, size_t context_length, const RowKernels& kernels, ThreadPool& pool);

  /// Each of the rows then needs its position, which serves for every layer. Threads may set different rows at once.
  void start_batch(size_t rows);
  void set_position(size_t row, size_t position) const;

  /// Changes queries and keys in place, and stores each row's keys and values at its place in that layer of the cache.
  void finish(const Heads& heads) const;
  /// The part of that for one head of one side and some rows, on this thread.
  void finish_head(const Heads& heads, Side side, size_t head, size_t first_row, size_t end_row) const;

 private:
  void normalize_and_turn(float* head, const Norm& norm, const LayerSpec& layer, size_t row) const;

  const ModelSpec& spec_;
  const RowKernels& kernels_;
  ThreadPool& pool_;
  std::vector<const Rope*> ropes_;
  Buffer memory_;
  Matrix angles_;  ///< Per row and rope, a head's worth of cosines and then sines.
};

}  // namespace lowbit
