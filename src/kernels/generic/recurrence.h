#pragma once

#include "kernels/generic/rows.h"
#include "kernels/kernel.h"

namespace lowbit {
namespace {

/// One token of a RecurrenceRun, on the strip of the state that starts at `first_column`.
template <bool kCorrects>
LOWBIT_INLINE void recur_strip(const RecurrenceRun& run, size_t first_column, size_t token) {
  constexpr int kVectors = kStateStripColumns / kLanes;
  const size_t rows = run.key_size;
  float* strip = run.state + first_column * rows;
  const float* query = run.queries + token * run.stride;
  const float* key = run.keys + token * run.stride;

  F32 by_query[kVectors] = {};
  F32 by_key[kVectors] = {};
  for (size_t row = 0; row < rows; ++row) {
    LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const F32 state = load<F32>(strip + row * kStateStripColumns + v * kLanes);
      by_query[v] = fma(splat(query[row]), state, by_query[v]);
      if constexpr (kCorrects) by_key[v] = fma(splat(key[row]), state, by_key[v]);
    }
  }

  const F32 decay = splat(run.decays[token]);
  const F32 overlap = splat(dot_rows(query, key, rows));
  F32 update[kVectors];
  LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) {
    const size_t column = smaller(first_column + v * kLanes, run.value_size);
    const size_t at = token * run.stride + column;
    const F32 value = load_first(run.values + at, run.value_size - column);
    update[v] = (kCorrects ? fma(-decay, by_key[v], value) : value) * run.rates[token];
    store_first(run.outputs + at, run.value_size - column, fma(overlap, update[v], decay * by_query[v]));
  }

  for (size_t row = 0; row < rows; ++row) {
    const F32 factor = splat(key[row]);
    LOWBIT_UNROLL for (int v = 0; v < kVectors; ++v) {
      float* state = strip + row * kStateStripColumns + v * kLanes;
      store(state, fma(factor, update[v], decay * load<F32>(state)));
    }
  }
}

/// The state's columns never meet, so each strip takes all the tokens before the next strip is read.
inline void recur(const RecurrenceRun& run) {
  for (size_t column = 0; column < run.value_size; column += kStateStripColumns) {
    for (size_t token = 0; token < run.tokens; ++token) {
      run.corrects ? recur_strip<true>(run, column, token) : recur_strip<false>(run, column, token);
    }
  }
}

}  // namespace

}  // namespace lowbit
