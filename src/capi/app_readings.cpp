#include "capi/app_readings.h"

#include <array>
#include <cmath>

#include "capi/boundary.h"

namespace lowbit::capi {
namespace {

/// The headroom for each Android thermal status. Under the default limit, decoding speeds up at NONE, holds at LIGHT,
/// and slows from MODERATE on.
constexpr std::array kHeadroomOfStatus = {0.75, 0.87, 0.96, 1.05, 1.1, 1.15, 1.2};

std::optional<double> if_known(double value) {
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

}  // namespace

void AppReadings::report(int32_t kind, double value) {
  if (kind < LOWBIT_READING_CELSIUS || kind > LOWBIT_READING_THERMAL_STATUS) {
    refuse_argument("reading is {}, which is none of LOWBIT_READING_*", kind);
  }
  // Android returns NaN when it is polled too often.
  if (std::isnan(value)) return;
  if (std::isinf(value)) refuse_argument("a reading must be finite");
  if (kind == LOWBIT_READING_CELSIUS) celsius_ = value;
  if (kind == LOWBIT_READING_WATTS) watts_ = value;
  if (kind == LOWBIT_READING_HEADROOM) headroom_ = value;
  if (kind != LOWBIT_READING_THERMAL_STATUS) return;
  if (value < 0 || value >= kHeadroomOfStatus.size() || value != std::floor(value)) {
    refuse_argument("a thermal status is a whole number from 0 to 6, not {}", value);
  }
  thermal_status_ = static_cast<int>(value);
}

Readings AppReadings::latest() const {
  const int status = thermal_status_;
  const std::optional<double> figure = if_known(headroom_);
  // NONE says only that nothing is throttled yet, so any figure is better.
  const double of_status = status == 0 && figure ? *figure : kHeadroomOfStatus[status];
  return {if_known(celsius_), if_known(watts_), std::max(of_status, figure.value_or(of_status))};
}

}  // namespace lowbit::capi
