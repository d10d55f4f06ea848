#include "cli/flags/pacing_flags.h"

#include "base/error.h"
#include "os/sensors.h"

namespace lowbit {
namespace {

/// Opens only the sensors that the limits need, since reading one may wake a chip.
class LimitSensors {
 public:
  explicit LimitSensors(const PacingLimits& limits) {
    if (limits.celsius) thermometer_ = open("--max-temp", os::thermometer(), "the temperature of ");
    if (limits.watts) meter_ = open("--max-watts", os::power_meter(), "the power of ");
    if (limits.headroom) thermal_state_ = open("--stay-cool", os::thermal_state(), "");
  }

  void announce(Reporter& reporter) const {
    for (const std::string& notice : notices_) reporter.notice(notice);
  }

  Readings operator()() const { return {.celsius = thermometer_(), .watts = meter_(), .headroom = thermal_state_()}; }

 private:
  os::Sensor open(std::string_view flag, os::Sensor sensor, std::string_view quantity) {
    if (!sensor.exists()) fail("{} has no sensor: {}; pace with --max-tps instead", flag, sensor.description);
    notices_.push_back(fmt::format("{} follows {}{}", flag, quantity, sensor.description));
    return sensor;
  }

  std::vector<std::string> notices_;
  os::Sensor thermometer_;
  os::Sensor meter_;
  os::Sensor thermal_state_;
};

/// Between the headroom of a system that is warm and that of one which throttles.
constexpr double kCoolHeadroom = 0.9;

}  // namespace

void PacingFlags::declare(Options& options) {
  options.group("Pacing", [&] {
    options.number("--max-tps", limits_.tokens_per_second, {0.01, 1e6}, "Most tokens of a reply in a second");
    options.number("--max-temp", limits_.celsius, {1, 150}, "Slow down to stay under X degrees Celsius");
    options.number("--max-watts", limits_.watts, {0.01, 1e4}, "Slow down to draw less than X watts");
    options.add({"--stay-cool", "", "Slow down before macOS would throttle the CPU",
                 [this](const std::string&) { limits_.headroom = kCoolHeadroom; }});
  });
}

void PacingFlags::check() const {
  const LimitSensors found(limits_);
}

Pacer PacingFlags::pacer(ThreadPool& pool, Reporter& reporter) const {
  const LimitSensors sensors(limits_);
  sensors.announce(reporter);
  return {pool, limits_, sensors, reporter};
}

}  // namespace lowbit
