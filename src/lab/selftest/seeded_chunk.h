#pragma once

#include <random>
#include <vector>

#include "base/memory.h"
#include "kernels/kernel.h"
#include "lab/selftest/random_weights.h"

namespace lowbit {

/// Random queries and scores, with the memory that attention over one chunk works in.
struct SeededChunk {
  SeededChunk(size_t query_count, size_t head_size, std::mt19937& random)
      : padded_head(round_up(head_size, kHeadBlock)),
        queries(random_floats(query_count * padded_head, random)),
        scores(random_floats(query_count * kChunk, random, 20)),
        maxima(round_up(query_count, kMostLanes), kNoScore),
        sums(maxima.size()),
        outputs(queries.size()) {
    constexpr VisibleSlots kSights[] = {{0, 64}, {0, 37}, {21, 64}, {63, 64}, {9, 9}, {0, 1}, {18, 45}};
    for (size_t q = 0; q < query_count; ++q) {
      visible.push_back(kSights[(q + query_count - 1) % std::size(kSights)]);
      std::fill_n(queries.data() + q * padded_head + head_size, padded_head - head_size, 0.0F);
    }
  }

  SoftmaxState softmax() { return {maxima.data(), sums.data(), outputs.data()}; }
  ChunkAttention attention(std::byte* scratch = nullptr) {
    return {queries.data(), visible.data(), visible.size(), padded_head, scores.data(), scratch, softmax()};
  }

  /// A kernel may leave anything in the slots that a query does not see.
  void clear_unseen_scores() {
    for (size_t i = 0; i < scores.size(); ++i) {
      const VisibleSlots sight = visible[i / kChunk];
      if (i % kChunk < sight.begin || i % kChunk >= sight.end) scores[i] = 0;
    }
  }

  size_t padded_head;
  std::vector<VisibleSlots> visible;
  std::vector<float> queries;
  std::vector<float> scores;
  std::vector<float> maxima;
  std::vector<float> sums;
  std::vector<float> outputs;
};

}  // namespace lowbit
