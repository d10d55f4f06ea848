#include "cli/flags/pacing_flags.h"

#include <cstdlib>

#include "base/error.h"
#include "engine/pacing/power_meter.h"
#include "engine/pacing/thermometer.h"

namespace lowbit {
namespace {

/// Opens only the sensors that the limits need, since reading one may wake a chip.
class LimitSensors {
 public:
  explicit LimitSensors(const PacingLimits& limits) {
    if (limits.celsius && !thermometer_.emplace(sensor_root()).exists()) {
      fail("--max-temp has no sensor: {}; pace with --max-tps instead", thermometer_->description());
    }
    if (limits.watts && !meter_.emplace(sensor_root(), clock_.now()).exists()) {
      fail("--max-watts has no sensor: {}; pace with --max-tps instead", meter_->description());
    }
  }

  void announce(Reporter& reporter) const {
    if (thermometer_) reporter.notice("--max-temp follows the temperature of " + thermometer_->description());
    if (meter_) reporter.notice("--max-watts follows the power of " + meter_->description());
  }

  Readings operator()() {
    return {.celsius = thermometer_ ? thermometer_->celsius() : std::nullopt,
            .watts = meter_ ? meter_->watts(clock_.now()) : std::nullopt};
  }

 private:
  PacingClock clock_ = PacingClock::real();
  std::optional<Thermometer> thermometer_;
  std::optional<PowerMeter> meter_;
};

}  // namespace

void PacingFlags::declare(Options& options) {
  options.number("--max-tps", limits_.tokens_per_second, {0.01, 1e6}, "Most tokens of a reply in a second");
  options.number("--max-temp", limits_.celsius, {1, 150}, "Slow down to stay under X degrees Celsius");
  options.number("--max-watts", limits_.watts, {0.01, 1e4}, "Slow down to draw less than X watts");
}

void PacingFlags::check() const {
  const LimitSensors found(limits_);
}

Pacer PacingFlags::pacer(ThreadPool& pool, Reporter& reporter) const {
  const LimitSensors sensors(limits_);
  sensors.announce(reporter);
  return {pool, limits_, sensors, reporter};
}

std::filesystem::path sensor_root() {
  const char* root = std::getenv("LOWBIT_SENSOR_ROOT");
  return root != nullptr && *root != '\0' ? root : "/";
}

}  // namespace lowbit
