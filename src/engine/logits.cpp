#include "engine/logits.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>

#include "base/error.h"
#include "base/exact_math.h"

namespace lowbit {
namespace {

// Compilers do not vectorize float comparisons and reductions unasked. Every CPU has vectors of this width.
constexpr size_t kLanes = 4;
using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Integers = int32_t __attribute__((vector_size(kLanes * sizeof(float))));

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Floats broadcast(float value) {
  return Floats{value, value, value, value};
}

/// Calls `visit(vector, first, count)` along the values. Lanes past the end hold minus infinity.
template <class Visit>
void for_each_vector(std::span<const float> values, Visit visit) {
  const auto visit_at = [&](size_t first, size_t count) {
    Floats vector = broadcast(-kInfinity);
    std::memcpy(&vector, values.data() + first, count * sizeof(float));
    visit(vector, first, count);
  };
  const size_t whole = values.size() / kLanes * kLanes;
  for (size_t first = 0; first < whole; first += kLanes) visit_at(first, kLanes);
  if (whole < values.size()) visit_at(whole, values.size() - whole);
}

/// exp(x) = 2^n exp(r) with |r| <= ln(2) / 2, for x <= 0.
inline Floats exp_of_negative(Floats x) {
  constexpr float kLn2High = 0x1.62e4p-1F;
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  // Adding this rounds to an integer, and leaves that integer in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const Integers matters = x > -86.0F;
  x = std::bit_cast<Floats>(std::bit_cast<Integers>(x) & matters);
  const Floats rounded = x * std::numbers::log2e_v<float> + kRounder;
  const Floats n = rounded - kRounder;
  const Floats r = (x - n * kLn2High) - n * kLn2Low;
  const Floats square = r * r;
  const Floats high_terms = (1.0F / 24 + r * (1.0F / 120)) + square * (1.0F / 720);
  const Floats series = 1.0F + (r + square * ((0.5F + r * (1.0F / 6)) + square * high_terms));
  const Integers exponent = (std::bit_cast<Integers>(rounded) - std::bit_cast<int32_t>(kRounder) + 127) << 23;
  return series * std::bit_cast<Floats>(exponent & matters);
}

double sum(std::span<const float> values) {
  double lanes[kLanes] = {};
  size_t i = 0;
  for (; i + kLanes <= values.size(); i += kLanes) {
#pragma GCC unroll 4
    for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] += values[i + lane];
  }
  for (; i < values.size(); ++i) lanes[0] += values[i];
  return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

}  // namespace

float largest_logit(std::span<const float> logits) {
  Floats largest = broadcast(-kInfinity);
  Integers sound = ~Integers{};
  for_each_vector(logits, [&](Floats vector, size_t, size_t) {
    largest = largest > vector ? largest : vector;
    sound &= vector < kInfinity;
  });
  if ((sound[0] & sound[1] & sound[2] & sound[3]) == 0) {
    fail("the model's logits are NaN or infinite: try --kv f32, or else download the model again");
  }
  return std::max({largest[0], largest[1], largest[2], largest[3]});
}

void exponentiate(std::span<const float> logits, float shift, float scale, std::span<float> weights) {
  for_each_vector(logits, [=](Floats vector, size_t first, size_t count) {
    const Floats result = exp_of_negative((vector - shift) * scale);
    std::memcpy(weights.data() + first, &result, count * sizeof(float));
  });
}

LogSoftmax::LogSoftmax(std::span<const float> logits, std::span<float> weights) : largest(largest_logit(logits)) {
  if (largest == -kInfinity) fail("every logit is minus infinity: the model's weights are damaged");
  exponentiate(logits, largest, 1, weights);
  total_weight = sum(weights);
  log_normalizer = largest + exact::log(total_weight);
}

}  // namespace lowbit
