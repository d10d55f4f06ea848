#pragma once

#include "kernels/generic/float_math.h"
#include "kernels/kernel.h"

/// Kernels that work along one row of activations.
namespace lowbit {
namespace {

inline float dot_rows(const float* a, const float* b, size_t count) {
  LaneSum products;
  for (size_t first = 0; first < count; first += LaneSum::kVirtualLanes) {
    LOWBIT_UNROLL for (int v = 0; v < LaneSum::kVectors; ++v) {
      const size_t at = smaller(first + v * kLanes, count);
      products.parts[v] = fma(load_first(a + at, count - at), load_first(b + at, count - at), products.parts[v]);
    }
  }
  return products.total();
}

inline void rms_norm(const float* x, const float* weights, size_t count, float epsilon, float* y) {
  const float factor = 1 / __builtin_sqrtf(dot_rows(x, x, count) / static_cast<float>(count) + epsilon);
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

inline void add_products(const float* a, const float* b, size_t count, float* y) {
  for_vectors(count, [&](size_t i, size_t n) LOWBIT_LAMBDA {
    store_first(y + i, n, fma(load_first(a + i, n), load_first(b + i, n), load_first(y + i, n)));
  });
}

inline void scale_row(const float* x, float factor, size_t count, float* y) {
  for_vectors(count, [&](size_t i, size_t n) LOWBIT_LAMBDA { store_first(y + i, n, load_first(x + i, n) * factor); });
}

constexpr float kSwigluLimit = 7;

template <Gate kGate>
LOWBIT_INLINE F32 activate(F32 x) {
  switch (kGate) {
    case Gate::silu:
      return x / (1 + exp(-x));
    case Gate::sigmoid:
      return 1 / (1 + exp(-x));
    case Gate::clamped_swiglu:
      x = x > kSwigluLimit ? splat(kSwigluLimit) : x;
      return x / (1 + exp(-1.702F * x));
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
    F32 up = load_first(ups + i, n);
    if constexpr (kGate == Gate::clamped_swiglu) {
      up = up > kSwigluLimit ? splat(kSwigluLimit) : up;
      up = (up < -kSwigluLimit ? splat(-kSwigluLimit) : up) + 1;
    }
    store_first(gates + i, n, activate<kGate>(load_first(gates + i, n)) * up);
  });
}

inline void apply_gate(Gate gate, const float* ups, size_t count, float* gates) {
  if (gate == Gate::silu) return gate_row<Gate::silu>(ups, count, gates);
  if (gate == Gate::gelu_tanh) return gate_row<Gate::gelu_tanh>(ups, count, gates);
  if (gate == Gate::sigmoid) return gate_row<Gate::sigmoid>(ups, count, gates);
  if (gate == Gate::clamped_swiglu) return gate_row<Gate::clamped_swiglu>(ups, count, gates);
  gate_row<Gate::squared_relu>(ups, count, gates);
}

inline void silu_row(size_t count, float* x) {
  for_vectors(count, [&](size_t i, size_t n)
                         LOWBIT_LAMBDA { store_first(x + i, n, activate<Gate::silu>(load_first(x + i, n))); });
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
