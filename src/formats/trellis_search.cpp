#include "formats/trellis_search.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace lowbit {
namespace {

/// Far above any path's cost, and far below infinity.
constexpr float kUnreached = 1e30F;

/// The vector that every x86-64 and Arm CPU has.
using Quad = float __attribute__((vector_size(4 * sizeof(float)), may_alias));

/// to[i] = from[i] - factors[i] * error, in whole runs of 16 that cover [begin, end).
void feed_back(const float* from, const float* factors, float error, size_t begin, size_t end, float* to) {
  for (size_t first = begin / 16 * 4; 4 * first < end; first += 4) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i)
      reinterpret_cast<Quad*>(to)[first + i] =
          reinterpret_cast<const Quad*>(from)[first + i] - reinterpret_cast<const Quad*>(factors)[first + i] * error;
  }
}

}  // namespace

TrellisSearch::TrellisSearch(const Trellis& trellis) {
  for (int cell = 0; cell < kCells; ++cell) {
    const float middle = (static_cast<float>(cell) + 0.5F - 0.5F * kCells) / 2;
    for (const int flips : {0, 1}) {
      Offer& offer = offers_[flips][cell] = {{kUnreached, kUnreached}, {}};
      for (int index = 0; index < 1 << trellis.bits; ++index) {
        const int subset = (index & trellis.top_low_bit()) != 0 ? 1 : 0;
        const auto integer = static_cast<float>(trellis.levels[index] ^ -flips);
        if (std::abs(integer - middle) >= std::abs(offer.integers[subset] - middle)) continue;
        offer.integers[subset] = integer;
        offer.indices[subset] = static_cast<uint8_t>(index);
      }
    }
  }
}

/// States s and s + 8 lead to 2 s and 2 s + 1. The new bit picks the subset `bit ^ s ^ s >> 3`, in its lowest bit.
inline void TrellisSearch::add_step(size_t t, const float (&targets)[kStates], float weight) {
  const float* costs = costs_[t];
  int32_t* cells = cells_[t];
  // In this order, a NaN becomes cell 0.
  for (unsigned state = 0; state < kStates; ++state)
    cells[state] = static_cast<int32_t>(std::min(kCells - 1.0F, std::max(0.0F, 2 * targets[state] + 0.5F * kCells)));
  Quad reached[kStates / 2];  // By pairs of states: the costs of the first with a new bit of 0 and 1, and then those of
                              // the second.
#pragma GCC unroll 8
  for (unsigned even = 0; even < kStates; even += 2) {
    const float* first = offers_[even >> 1 & 1][cells[even]].integers;
    const float* second = offers_[even >> 1 & 1][cells[even + 1]].integers;
    const unsigned upper = even >> 3;
    const Quad errors = Quad{first[upper], first[1 - upper], second[1 - upper], second[upper]} -
                        Quad{targets[even], targets[even], targets[even + 1], targets[even + 1]};
    reached[even / 2] = Quad{costs[even], costs[even], costs[even + 1], costs[even + 1]} + weight * errors * errors;
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < kStates / 4; ++i) {
    const auto is_upper = reached[i + kStates / 4] < reached[i];
    const Quad least = is_upper ? reached[i + kStates / 4] : reached[i];
    std::memcpy(&from_upper_[t][4 * i], &is_upper, sizeof is_upper);
    std::memcpy(&costs_[t + 1][4 * i], &least, sizeof least);
  }
}

inline TrellisSearch::Step TrellisSearch::step_into(size_t t, unsigned state) const {
  const unsigned before = state >> 1 | (static_cast<unsigned>(from_upper_[t][state]) & kStates / 2);
  const unsigned subset = (state ^ before ^ before >> 3) & 1;
  const Offer& offer = offers_[before >> 1 & 1][cells_[t][before]];
  return {offer.indices[subset], static_cast<int8_t>(offer.integers[subset]), static_cast<uint8_t>(before)};
}

std::span<const TrellisSearch::Step> TrellisSearch::search(const Window& window, const Feedback* feedback) {
  std::ranges::fill(costs_[0], kUnreached);
  costs_[0][window.state] = 0;
  for (size_t state = 0; state < kStates && feedback != nullptr; ++state)
    std::ranges::copy(window.targets, targets_[0][state]);

  for (size_t t = 0; t < window.steps; ++t) {
    float targets[kStates];
    if (feedback == nullptr) {
      std::ranges::fill(targets, window.targets[t]);
      add_step(t, targets, 1);
      continue;
    }
    for (unsigned state = 0; state < kStates; ++state) targets[state] = targets_[t % 2][state][t];
    add_step(t, targets, feedback->costs[t]);
    for (unsigned state = 0; state < kStates; ++state) {
      const Step step = step_into(t, state);
      feed_back(targets_[t % 2][step.state], feedback->factors[t], static_cast<float>(step.integer) - window.weights[t],
                t + 1, window.steps, targets_[(t + 1) % 2][state]);
    }
  }

  auto state = static_cast<uint8_t>(std::ranges::min_element(costs_[window.steps]) - costs_[window.steps]);
  for (size_t t = window.steps; t-- > 0;) {
    path_[t] = step_into(t, state);
    path_[t].cost = costs_[t + 1][state] - costs_[t][path_[t].state];
    std::swap(path_[t].state, state);
  }
  return {path_, window.steps};
}

}  // namespace lowbit
