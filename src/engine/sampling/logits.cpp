#include "engine/sampling/logits.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numbers>

#include "base/error.h"
#include "base/exact_math.h"
#include "base/option_names.h"
#include "os/cpu.h"

namespace lowbit {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Compilers do not vectorize searches and reductions of floats unasked. Every CPU has vectors of this width.
constexpr size_t kLanes = 4;
using Floats = float __attribute__((vector_size(kLanes * sizeof(float))));
using Integers = int32_t __attribute__((vector_size(kLanes * sizeof(float))));

Floats load(const float* values) {
  Floats vector;
  std::memcpy(&vector, values, sizeof vector);
  return vector;
}

Floats larger(Floats a, Floats b) {
  return a > b ? a : b;
}

/// A bit for each of 32 values, found without a branch, as none on a logit could be predicted.
uint32_t bits_reaching(const float* values, float floor) {
  Integers bits{};
#pragma GCC unroll 8
  for (size_t at = 0; at < 32; at += kLanes) bits |= (load(values + at) >= floor) & (Integers{1, 2, 4, 8} << at);
  return (bits[0] | bits[1]) | (bits[2] | bits[3]);
}

/// Calls `visit(block, first, count)` along the values, with a short last block filled up with minus infinity.
template <class Visit>
void for_each_block(std::span<const float> values, Visit visit) {
  std::array<float, kLogitBlock> padded;
  for (size_t first = 0; first < values.size(); first += kLogitBlock) {
    const size_t count = std::min(kLogitBlock, values.size() - first);
    const float* block = values.data() + first;
    if (count < kLogitBlock) {
      std::fill(std::copy_n(block, count, padded.begin()), padded.end(), -kInfinity);
      block = padded.data();
    }
    visit(block, first, count);
  }
}

// The next four are loops of a fixed length without branches, which compilers vectorize at any width.

/// exp(x) = 2^n exp(r) with |r| <= ln(2) / 2, for x from -86 to 0. It is 0 wherever `keeps(logit, x)` is false.
/// In one loop, the chain of dependent operations would be too long for a CPU to overlap with the next.
template <class Keeps>
[[gnu::always_inline]] inline void exp_of_block(const float* __restrict logits, float shift, float scale, Keeps keeps,
                                                float* __restrict weights) {
  constexpr float kLn2High = 0x1.62e4p-1F;
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  // Adding this rounds to an integer, and leaves that integer in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  float rests[kLogitBlock];
  float powers[kLogitBlock];
  for (size_t i = 0; i < kLogitBlock; ++i) {
    const float x = (logits[i] - shift) * scale;
    const uint32_t mask = -static_cast<uint32_t>(keeps(logits[i], x));
    const float rounded = x * std::numbers::log2e_v<float> + kRounder;
    const float n = rounded - kRounder;
    rests[i] = std::bit_cast<float>(std::bit_cast<uint32_t>((x - n * kLn2High) - n * kLn2Low) & mask);
    powers[i] = std::bit_cast<float>((std::bit_cast<uint32_t>(rounded) + 127) << 23 & mask);
  }
  for (size_t i = 0; i < kLogitBlock; ++i) {
    const float r = rests[i];
    const float square = r * r;
    const float high_terms = (1.0F / 24 + r * (1.0F / 120)) + square * (1.0F / 720);
    weights[i] = (1.0F + (r + square * ((0.5F + r * (1.0F / 6)) + square * high_terms))) * powers[i];
  }
}

[[gnu::always_inline]] inline void exponentiate_block(const float* logits, float shift, float scale, float* weights) {
  exp_of_block(logits, shift, scale, [](float, float x) { return x > -86.0F; }, weights);
}

[[gnu::always_inline]] inline double weigh_block(const float* logits, float shift, float scale, float floor) {
  float weights[kLogitBlock];
  exp_of_block(logits, shift, scale, [=](float logit, float) { return logit >= floor; }, weights);
  double sums[kLogitBlock / 4];
  for (size_t i = 0; i < 32; ++i) {
    sums[i] = (double{weights[i]} + weights[i + 32]) + (double{weights[i + 64]} + weights[i + 96]);
  }
  for (size_t i = 0; i < 8; ++i) sums[i] = (sums[i] + sums[i + 8]) + (sums[i + 16] + sums[i + 24]);
  return ((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]));
}

/// Read as a float, the integer (n + f + 127) 2^23 is 2^n (1 + f), which is 1 to 1.0615 times 2^(n + f).
[[gnu::always_inline]] inline float estimate_block(const float* logits, float shift, float scale, float floor) {
  const float steps = scale * std::numbers::log2e_v<float> * 0x1p23F;
  float sums[8];
  for (size_t lane = 0; lane < 8; ++lane) {
    float sum = 0;
#pragma GCC unroll 16
    for (size_t first = 0; first < kLogitBlock; first += 8) {
      const int32_t mask = -static_cast<int32_t>(logits[first + lane] >= floor);
      const auto power = std::bit_cast<float>(std::bit_cast<int32_t>((logits[first + lane] - shift) * steps) & mask);
      sum += std::bit_cast<float>((static_cast<int32_t>(power) + (127 << 23)) & mask);
    }
    sums[lane] = sum;
  }
  return (((sums[0] + sums[4]) + (sums[1] + sums[5])) + ((sums[2] + sums[6]) + (sums[3] + sums[7]))) * 0.971F;
}

#ifdef __x86_64__
template <auto kLoop, class... Arguments>
[[gnu::target("avx2")]] auto in_avx2(Arguments... arguments) {
  return kLoop(arguments...);
}
#endif

/// Runs such a loop on vectors of twice the baseline's width, if the CPU has them. Its operations stay the same.
template <auto kLoop, class... Arguments>
auto vectorized(Arguments... arguments) {
#ifdef __x86_64__
  if (os::cpu_features().avx2) return in_avx2<kLoop>(arguments...);
#endif
  return kLoop(arguments...);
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
  Floats largest = Floats{} - kInfinity;
  Integers sound = ~Integers{};
  for_each_block(logits, [&](const float* block, size_t, size_t) {
    for (const float* at = block; at < block + kLogitBlock; at += 4 * kLanes) {
      const Floats a = load(at), b = load(at + kLanes), c = load(at + 2 * kLanes), d = load(at + 3 * kLanes);
      sound &= ((a < kInfinity) & (b < kInfinity)) & ((c < kInfinity) & (d < kInfinity));
      largest = larger(largest, larger(larger(a, b), larger(c, d)));
    }
  });
  if ((sound[0] & sound[1] & sound[2] & sound[3]) == 0) {
    fail("the model's logits are NaN or infinite: try {}, or else download the model again",
         option_setting("kv", "f32"));
  }
  return std::max({largest[0], largest[1], largest[2], largest[3]});
}

void list_tokens_at_least(std::span<const float> logits, float floor, Token first_token, std::vector<Token>& tokens) {
  for_each_block(logits, [&](const float* block, size_t first, size_t) {
    for (size_t at = 0; at < kLogitBlock; at += 64) {
      uint64_t mask = bits_reaching(block + at, floor) | uint64_t{bits_reaching(block + at + 32, floor)} << 32;
      const auto token = first_token + static_cast<Token>(first + at);
      for (; mask != 0; mask &= mask - 1) tokens.push_back(token + std::countr_zero(mask));
    }
  });
}

void exponentiate(std::span<const float> logits, float shift, float scale, std::span<float> weights) {
  for_each_block(logits, [=](const float* block, size_t first, size_t count) {
    float results[kLogitBlock];
    vectorized<exponentiate_block>(block, shift, scale, results);
    std::copy_n(results, count, weights.data() + first);
  });
}

double sum_exp_at_least(std::span<const float> logits, float shift, float scale, float floor) {
  double total = 0;
  for_each_block(logits, [&](const float* block, size_t, size_t) {
    total += vectorized<weigh_block>(block, shift, scale, floor);
  });
  return total;
}

double estimate_sum_exp_at_least(std::span<const float> logits, float shift, float scale, float floor) {
  double total = 0;
  for_each_block(logits, [&](const float* block, size_t, size_t) {
    total += vectorized<estimate_block>(block, shift, scale, floor);
  });
  return total;
}

LogSoftmax::LogSoftmax(std::span<const float> logits, std::span<float> weights) : largest(largest_logit(logits)) {
  if (largest == -kInfinity) fail("every logit is minus infinity: the model's weights are damaged");
  exponentiate(logits, largest, 1, weights);
  total_weight = sum(weights);
  log_normalizer = largest + exact::log(total_weight);
}

}  // namespace lowbit
