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

inline void center(const float* x, size_t count, float* y) {
  LaneSum sum;
  for (size_t first = 0; first < count; first += LaneSum::kVirtualLanes) {
    LOWBIT_UNROLL for (int v = 0; v < LaneSum::kVectors; ++v) {
      const size_t at = smaller(first + v * kLanes, count);
      sum.parts[v] += load_first(x + at, count - at);
    }
  }
  const float mean = sum.total() / static_cast<float>(count);
  for_vectors(count, [&](size_t i, size_t n) LOWBIT_LAMBDA { store_first(y + i, n, load_first(x + i, n) - mean); });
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

/// The standard normal distribution function. Its tail is exp(-x²/2) times a polynomial in t = 1 / (1 + 0.278 |x|),
/// whose coefficients are fitted to an error of 1e-8.
LOWBIT_INLINE F32 normal_distribution(F32 x) {
  constexpr float kTerms[] = {0.416574095F, -0.277143914F, 0.296849554F, 0.0565827351F, 0.117158375F};
  const F32 t = 1 / fma(as<F32>(as<I32>(x) & 0x7FFFFFFF), splat(0.278F), splat(1.0F));
  F32 series = splat(-0.110020853F);
  LOWBIT_UNROLL for (const float term : kTerms) series = fma(series, t, splat(term));
  const F32 tail = series * t * exp(x * x * -0.5F);
  return x < 0 ? tail : 1 - tail;
}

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
    case Gate::gelu:
      return x * normal_distribution(x);
    case Gate::gelu_tanh: {
      // (1 + tanh(u)) / 2 is the logistic function of 2u.
      constexpr float kTwiceRootOfTwoOverPi = 1.5957691216F;
      return x / (1 + exp(-kTwiceRootOfTwoOverPi * x * fma(x * x, splat(0.044715F), splat(1.0F))));
    }
  }
  return x;
}

/// Calls `body(gate)` with a constant whose value is the Gate's.
template <class Body>
LOWBIT_INLINE void with_gate(Gate gate, const Body& body) {
  unroll<kGateCount>([&](auto index) LOWBIT_LAMBDA {
    if (static_cast<int>(gate) == index) body(std::integral_constant<Gate, static_cast<Gate>(int{index})>{});
  });
}

inline void apply_gate(Gate gate, const float* ups, size_t count, float* gates) {
  with_gate(gate, [&]<Gate kGate>(std::integral_constant<Gate, kGate>) LOWBIT_LAMBDA {
    for_vectors(count, [&](size_t i, size_t n) LOWBIT_LAMBDA {
      F32 up = load_first(ups + i, n);
      if constexpr (kGate == Gate::clamped_swiglu) {
        up = up > kSwigluLimit ? splat(kSwigluLimit) : up;
        up = (up < -kSwigluLimit ? splat(-kSwigluLimit) : up) + 1;
      }
      store_first(gates + i, n, activate<kGate>(load_first(gates + i, n)) * up);
    });
  });
}

inline void activate_row(Gate gate, size_t count, float* x) {
  with_gate(gate, [&]<Gate kGate>(std::integral_constant<Gate, kGate>) LOWBIT_LAMBDA {
    for_vectors(
        count, [&](size_t i, size_t n) LOWBIT_LAMBDA { store_first(x + i, n, activate<kGate>(load_first(x + i, n))); });
  });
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
