#include "os/sensors.h"

#include <chrono>
#include <filesystem>
#include <string>

#include "os/environment.h"
#include "os/linux/power_meter.h"
#include "os/linux/thermometer.h"

namespace lowbit::os {
namespace {

/// The folder that holds sys/class.
std::filesystem::path sensor_root() {
  const std::string root = variable("LOWBIT_SENSOR_ROOT").value_or("");
  return root.empty() ? "/" : root;
}

double monotonic_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Sensor thermometer() {
  const Thermometer found(sensor_root());
  if (!found.exists()) return {found.description()};
  return {found.description(), [found] { return found.celsius(); }};
}

Sensor power_meter() {
  PowerMeter found(sensor_root(), monotonic_seconds());
  if (!found.exists()) return {found.description()};
  return {found.description(), [found]() mutable { return found.watts(monotonic_seconds()); }};
}

Sensor thermal_state() {
  return {"Linux reports no thermal state"};
}

}  // namespace lowbit::os
