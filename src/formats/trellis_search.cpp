#include "formats/trellis_search.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace lowbit {
namespace {

/// Far above any path's cost, and far below infinity.
constexpr float kUnreached = 1e30F;

/// to[i] = from[i] - factors[i] * error, in whole vectors that cover [begin, end).
void feed_back(const float* from, const float* factors, float error, size_t begin, size_t end, float* to) {
  using Quad = float __attribute__((vector_size(16), may_alias));
  for (size_t i = begin / 4; 4 * i < end; ++i) {
    reinterpret_cast<Quad*>(to)[i] = reinterpret_cast<const Quad*>(from)[i] - reinterpret_cast<const Quad*>(factors)[i] * error;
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

inline TrellisSearch::Branch TrellisSearch::branch(unsigned state, unsigned bit, const Offer& offer, float target, float weight) const {
  const unsigned subset = (bit ^ state ^ state >> 3) & 1;
  const float error = offer.integers[subset] - target;
  return {costs_[state] + weight * error * error, {offer.indices[subset], static_cast<int8_t>(offer.integers[subset]), static_cast<uint8_t>(state)}};
}

std::span<const TrellisSearch::Step> TrellisSearch::search(const Window& window, const Feedback* feedback) {
  std::ranges::fill(costs_, kUnreached);
  costs_[window.state] = 0;
  for (size_t state = 0; state < kStates && feedback != nullptr; ++state) std::ranges::copy(window.targets, targets_[0][state]);

  for (size_t t = 0; t < window.steps; ++t) {
    float targets[kStates];
    int cells[kStates];
    for (unsigned state = 0; state < kStates; ++state) targets[state] = feedback != nullptr ? targets_[t % 2][state][t] : window.targets[t];
    for (unsigned state = 0; state < kStates; ++state) {
      // In this order, a NaN becomes cell 0.
      cells[state] = static_cast<int>(std::min(kCells - 1.0F, std::max(0.0F, 2 * targets[state] + 0.5F * kCells)));
    }

    const float weight = feedback != nullptr ? feedback->costs[t] : 1;
    float costs[kStates];
#pragma GCC unroll 16
    for (unsigned next = 0; next < kStates; ++next) {
      const auto from = [&](unsigned state) { return branch(state, next & 1, offers_[state >> 1 & 1][cells[state]], targets[state], weight); };
      const Branch both[] = {from(next >> 1), from(next >> 1 | kStates / 2)};
      const Branch& better = both[both[1].cost < both[0].cost ? 1 : 0];
      costs[next] = better.cost;
      survivors_[t][next] = better.step;
    }
    std::ranges::copy(costs, costs_);

    for (unsigned next = 0; next < kStates && feedback != nullptr; ++next) {
      const Step& step = survivors_[t][next];
      feed_back(targets_[t % 2][step.state], feedback->factors[t], static_cast<float>(step.integer) - window.weights[t], t + 1, window.steps, targets_[(t + 1) % 2][next]);
    }
  }

  auto state = static_cast<uint8_t>(std::ranges::min_element(costs_) - costs_);
  for (size_t t = window.steps; t-- > 0;) {
    path_[t] = survivors_[t][state];
    std::swap(path_[t].state, state);
  }
  return {path_, window.steps};
}

}  // namespace lowbit
