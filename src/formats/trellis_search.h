#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "layout/trellis.h"

namespace lowbit {

/// Viterbi's search for the path through a trellis with the least squared error. Each survivor may carry GPTQ's
/// feedback of its own errors.
class TrellisSearch {
 public:
  /// A search looks at so many steps, and keeps the first kCommitted of them unless the trellis ends there.
  static constexpr size_t kWindow = 64;
  static constexpr size_t kCommitted = 48;

  /// With the error e[t] = integer[t] - weight[t], step t costs
  ///
  ///     costs[t] * (integer[t] - target[t] + sum over earlier steps s of factors[s][t] * e[s])²
  struct Feedback {
    float costs[kWindow];
    alignas(16) float factors[kWindow][kWindow];
  };

  /// Consecutive steps of one trellis, in units of the row's scale.
  struct Window {
    size_t steps = 0;
    unsigned state = 0;  ///< Before the first step: the top bits of the last four low codes, with the latest in bit 0.
    float targets[kWindow]{};
    float weights[kWindow]{};  ///< Read only with feedback.
  };

  struct Step {
    uint8_t index;
    int8_t integer;
    uint8_t state;  ///< After this step.
    float cost = 0;
  };

  explicit TrellisSearch(const Trellis& trellis);

  /// Without feedback, every step costs its own squared error. The path lasts until the next call.
  std::span<const Step> search(const Window& window, const Feedback* feedback = nullptr);

  /// How many steps to keep of a search that had so many left in its trellis.
  static size_t committed(size_t left) { return left <= kWindow ? left : kCommitted; }

 private:
  static constexpr unsigned kStates = 16;
  /// Targets fall in cells of half a unit, since the midpoint of two levels is a multiple of that.
  static constexpr int kCells = 256;

  /// The levels nearest to a cell in two of the four subsets: those that one state offers.
  struct Offer {
    float integers[2];
    uint8_t indices[2];
  };

  /// Extends the survivors by step t.
  void add_step(size_t t, const float (&targets)[kStates], float weight);
  /// Step t of the survivor that is in `state` after it. The result's `state` is the one before.
  Step step_into(size_t t, unsigned state) const;

  Offer offers_[2][kCells]{};            ///< By whether the state complements its levels.
  float costs_[kWindow + 1][kStates]{};  ///< Of the survivors, before each step.
  /// For each survivor, the window's targets after its feedback. Steps take turns with the two halves.
  alignas(16) float targets_[2][kStates][kWindow]{};
  /// By step: the cell of each state's target, and whether the survivor that ends in a state came from the upper eight.
  int32_t cells_[kWindow][kStates]{};
  int32_t from_upper_[kWindow][kStates]{};
  Step path_[kWindow]{};
};

}  // namespace lowbit
