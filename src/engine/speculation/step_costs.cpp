#include "engine/speculation/step_costs.h"

#include <algorithm>
#include <cmath>

namespace lowbit {
namespace {

/// The assumed cost of each row beyond the largest measured batch size, in plain steps.
constexpr double kHopedCostOfRow = 0.12;
/// The cost of an unused batch size expires after this many steps, so one bad measurement cannot exclude it for good.
/// Each further measurement doubles the lifetime, up to kMostDoublings times, so a slow size is seldom retried.
constexpr size_t kFirstLifetime = 16;
constexpr size_t kMostDoublings = 6;

}  // namespace

double StepCosts::of(size_t rows) const {
  if (is_known(rows)) return sizes_[rows].cost;
  size_t below = rows;
  while (!is_known(below)) --below;
  size_t above = rows;
  while (above < sizes_.size() && !is_known(above)) ++above;
  const double per_row = above < sizes_.size()
                             ? (sizes_[above].cost - sizes_[below].cost) / static_cast<double>(above - below)
                             : kHopedCostOfRow;
  return sizes_[below].cost + per_row * static_cast<double>(rows - below);
}

void StepCosts::record(size_t rows, double seconds) {
  seconds = std::max(seconds, 1e-9);
  Size& size = sizes_[rows];
  if (!knows_plain_step()) {
    // The first step may find the caches cold.
    plain_seconds_ = size.samples == 0 ? seconds : std::min(seconds, plain_seconds_);
  } else if (!is_known(rows)) {
    size.cost = std::max(in_steps(seconds), 1.0);
  } else {
    // The cap limits the effect of an interrupted step. The error mainly adjusts the plain step's time, and to a lesser
    // degree this size's cost.
    const double surprise = std::min(in_steps(seconds) / size.cost, 1.5);
    plain_seconds_ *= std::lerp(1.0, surprise, 0.25);
    if (rows > 1) size.cost = std::max(size.cost * std::lerp(1.0, surprise, 0.15), 1.0);
  }
  size.expiry = ++steps_ + (kFirstLifetime << std::min(size.samples, kMostDoublings));
  ++size.samples;
}

}  // namespace lowbit
