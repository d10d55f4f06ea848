#include "engine/pacing/governor.h"

#include <algorithm>
#include <cmath>

namespace lowbit {
namespace {

/// Long enough to even out work and pauses, and a sensor's steps of a whole degree.
constexpr double kLevelSeconds = 1;
constexpr double kTrendSeconds = 4;

// The relative change in effort per second, for each band's width that the reading is off.
constexpr double kFall = 0.08;
constexpr double kRise = 0.03;
constexpr double kMostBands = 5;

double smoothed(double old, double fresh, double seconds, double time_constant) {
  return fresh + (old - fresh) * std::exp(-seconds / time_constant);
}

}  // namespace

void Governor::update(double reading, double seconds) {
  if (!level_) level_ = earlier_level_ = reading;
  level_ = smoothed(*level_, reading, seconds, kLevelSeconds);
  earlier_level_ = smoothed(earlier_level_, *level_, seconds, kTrendSeconds);
  const double expected = *level_ + settings_.foresight * (*level_ - earlier_level_) / kTrendSeconds;
  // The error is measured from the middle of the band, so that a reading just outside it comes back in.
  const double bands = std::clamp((expected - settings_.limit) / settings_.band + 0.5, -kMostBands, kMostBands);
  if (std::abs(bands) <= 0.5) return;
  effort_ *= std::exp(-bands * (bands > 0 ? kFall : kRise) * seconds);
  effort_ = std::clamp(effort_, settings_.least_effort, 1.0);
}

}  // namespace lowbit
