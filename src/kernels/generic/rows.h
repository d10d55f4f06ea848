#pragma once

#include "kernels/generic/float_math.h"
#include "kernels/kernel.h"

/// Kernels that work along one row of activations.
namespace lowbit {
namespace {

inline void rms_norm(const float* x, const float* weights, size_t count, float epsilon, float* y) {
  LaneSum squares;
  for (size_t first = 0; first < count; first += LaneSum::kVirtualLanes) {
    LOWBIT_UNROLL for (int v = 0; v < LaneSum::kVectors; ++v) {
      const size_t at = smaller(first + v * kLanes, count);
      const F32 values = load_first(x + at, count - at);
      squares.parts[v] = fma(values, values, squares.parts[v]);
    }
  }
  const float factor = 1 / __builtin_sqrtf(squares.total() / static_cast<float>(count) + epsilon);
  for_vectors(count, [&](size_t i, size_t n) LOWBIT_LAMBDA {
    store_first(y + i, n, load_first(x + i, n) * factor * load_first(weights + i, n));
  });
}

inline void add(const float* x, size_t count, float* y) {
  for_vectors(count, [&](size_t i, size_t n)
                         LOWBIT_LAMBDA { store_first(y + i, n, load_first(y + i, n) + load_first(x + i, n)); });
}

inline void multiply_rows(const float* x, size_t count, float* y) {
  for_vectors(count, [&](size_t i, size_t n)
                         LOWBIT_LAMBDA { store_first(y + i, n, load_first(y + i, n) * load_first(x + i, n)); });
}

inline void scale_row(const float* x, float factor, size_t count, float* y) {
  for_vectors(count, [&](size_t i, size_t n) LOWBIT_LAMBDA { store_first(y + i, n, load_first(x + i, n) * factor); });
}

template <Gate kGate>
LOWBIT_INLINE F32 activate(F32 x) {
  switch (kGate) {
    case Gate::silu:
      return x / (1 + exp(-x));
    case Gate::squared_relu:
      return x < 0 ? F32{} : x * x;
    case Gate::gelu_tanh: {
      // (1 + tanh(u)) / 2 is the logistic function of 2u.
      constexpr float kTwiceRootOfTwoOverPi = 1.5957691216F;
      return x / (1 + exp(-kTwiceRootOfTwoOverPi * x * fma(x * x, splat(0.044715F), splat(1.0F))));
    }
  }
  return x;
}

template <Gate kGate>
LOWBIT_INLINE void gate_row(const float* ups, size_t count, float* gates) {
  for_vectors(count, [&](size_t i, size_t n) LOWBIT_LAMBDA {
    store_first(gates + i, n, activate<kGate>(load_first(gates + i, n)) * load_first(ups + i, n));
  });
}

inline void apply_gate(Gate gate, const float* ups, size_t count, float* gates) {
  if (gate == Gate::silu) return gate_row<Gate::silu>(ups, count, gates);
  if (gate == Gate::gelu_tanh) return gate_row<Gate::gelu_tanh>(ups, count, gates);
  gate_row<Gate::squared_relu>(ups, count, gates);
}

inline void rotate(const float* cos, const float* sin, size_t pairs, float* x) {
  for_vectors(pairs, [&](size_t i, size_t n) LOWBIT_LAMBDA {
    const F32 c = load_first(cos + i, n);
    const F32 s = load_first(sin + i, n);
    const F32 first = load_first(x + i, n);
    const F32 second = load_first(x + pairs + i, n);
    store_first(x + i, n, first * c - second * s);
    store_first(x + pairs + i, n, second * c + first * s);
  });
}

}  // namespace
}  // namespace lowbit
