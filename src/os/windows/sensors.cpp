#include "os/sensors.h"

namespace lowbit::os {

Sensor thermometer() {
  return {"lowbit reads no temperature on Windows"};
}

Sensor power_meter() {
  return {"lowbit reads no power draw on Windows"};
}

Sensor thermal_state() {
  return {"Windows reports no thermal state"};
}

}  // namespace lowbit::os
