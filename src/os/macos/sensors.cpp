#include "os/sensors.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <libkern/OSThermalNotification.h>

// From notify.h, which zig lacks. Both return 0 on success.
extern "C" uint32_t notify_register_check(const char* name, int* token);
extern "C" uint32_t notify_get_state(int token, uint64_t* state);

namespace lowbit::os {
namespace {

/// For the pressure levels nominal, moderate, heavy, trapping and sleeping. Heavy is where macOS throttles.
constexpr std::array kHeadroomOfLevel = {0.75, 0.87, 1.05, 1.15, 1.2};

std::optional<int> register_for_thermal_pressure() {
  int token = 0;
  if (notify_register_check(kOSThermalNotificationPressureLevelName, &token) != 0) return std::nullopt;
  return token;
}

}  // namespace

Sensor thermometer() {
  return {"macOS shows programs no temperature, but only its thermal state"};
}

Sensor power_meter() {
  return {"macOS shows the power draw only to root"};
}

Sensor thermal_state() {
  static const std::optional<int> token = register_for_thermal_pressure();
  if (!token) return {"macOS does not report its thermal pressure"};
  return {"the system's thermal pressure", []() -> std::optional<double> {
            uint64_t level = 0;
            if (notify_get_state(*token, &level) != 0) return std::nullopt;
            return kHeadroomOfLevel[std::min<size_t>(level, kHeadroomOfLevel.size() - 1)];
          }};
}

}  // namespace lowbit::os
