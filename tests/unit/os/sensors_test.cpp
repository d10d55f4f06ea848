#include <map>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "os/linux/power_meter.h"
#include "os/linux/thermometer.h"
#include "support/system_tree.h"

namespace lowbit::os {
namespace {

class Sensors : public testing::Test {
 protected:
  void put(const std::string& device, const std::map<std::string, std::string>& files) const {
    for (const auto& [name, text] : files) root.write(fmt::format("sys/class/{}/{}", device, name), text);
  }

  void zone(int number, const std::string& type, const std::string& temp) const {
    put(fmt::format("thermal/thermal_zone{}", number), {{"type", type}, {"temp", temp}});
  }

  void counter(const std::string& zone, const std::string& name, const std::string& energy) const {
    put("powercap/" + zone, {{"name", name}, {"energy_uj", energy}, {"max_energy_range_uj", "262143000000"}});
  }

  void battery(const std::string& name, const std::string& status, const std::string& current,
               const std::string& voltage) const {
    put("power_supply/" + name,
        {{"type", "Battery"}, {"status", status}, {"current_now", current}, {"voltage_now", voltage}});
  }

  std::optional<double> celsius() const { return Thermometer(root.path()).celsius(); }
  double watts() const { return PowerMeter(root.path(), 0).watts(1).value_or(-1); }

  void expect_no_meter(const std::string& reason) const {
    const PowerMeter meter(root.path(), 0);
    EXPECT_FALSE(meter.exists());
    EXPECT_THAT(meter.description(), testing::HasSubstr(reason));
  }

  SystemTree root;
};

TEST_F(Sensors, APhonesZonesAreNotAllOfItsProcessor) {
  zone(0, "cpu-0-0-usr", "41200");
  zone(1, "cpu-1-3-usr", "58700");
  zone(2, "cpuss-2-usr", "-273000");
  zone(3, "soc", "97");
  zone(4, "lmh-dcvs-00", "75000");
  zone(5, "modem-usr", "66000");
  zone(7, "cpu-hw-trip-0", "95000");
  const Thermometer thermometer(root.path());
  EXPECT_EQ(thermometer.celsius(), 58.7);
  zone(6, "BIG", "61000");
  EXPECT_EQ(celsius(), 61);
  zone(1, "cpu-1-3-usr", "");
  EXPECT_EQ(thermometer.celsius(), 41.2);
}

TEST_F(Sensors, OldPhonesGiveDegreesOrTenths) {
  zone(0, "tsens_tz_sensor0", "47");
  EXPECT_EQ(celsius(), 47);
  zone(0, "tsens_tz_sensor0", "475");
  EXPECT_EQ(celsius(), 47.5);
}

TEST_F(Sensors, TheProcessorComesBeforeTheBoardAndTheBattery) {
  put("hwmon/hwmon0", {{"name", "nvme"}, {"temp1_input", "80000"}});
  EXPECT_FALSE(Thermometer(root.path()).exists());
  put("power_supply/BAT0", {{"type", "Battery"}, {"temp", "125"}});
  EXPECT_EQ(celsius(), 12.5);
  zone(0, "acpitz", "70000");
  EXPECT_EQ(Thermometer(root.path()).description(), "the board");
  put("hwmon/hwmon1",
      {{"name", "coretemp"}, {"temp1_input", "52000"}, {"temp2_input", "55000"}, {"temp2_crit", "100000"}});
  EXPECT_EQ(celsius(), 55);
}

TEST_F(Sensors, PackagesAreCountedOnceAndAcrossAWrap) {
  const auto set = [&](const char* first, const char* second) {
    for (const char* zone : {"intel-rapl:0", "intel-rapl-mmio:0"}) counter(zone, "package-0", first);
    counter("intel-rapl:0:0", "core", first);
    counter("intel-rapl:1", "package-1", second);
    counter("intel-rapl:2", "psys", second);
  };
  set("262140000000", "1000000");
  PowerMeter meter(root.path(), 10);
  set("7000000", "31000000");
  EXPECT_EQ(meter.watts(12), 20);
  set("8000000", "");
  EXPECT_EQ(meter.watts(13), std::nullopt);
  set("9000000", "33000000");
  EXPECT_EQ(meter.watts(14), 2);
}

TEST_F(Sensors, AnUnreadableCounterLeavesTheBattery) {
  expect_no_meter("has no RAPL counter, and no battery");
  counter("intel-rapl:0", "package-0", "");
  expect_no_meter("energy_uj cannot be read");
  put("power_supply/BAT0", {{"type", "Battery"}, {"status", "Discharging"}, {"power_now", "9500000"}});
  EXPECT_EQ(watts(), 9.5);
}

TEST_F(Sensors, CurrentComesInEitherSignAndUnit) {
  for (const char* current : {"750000", "-750000", "750", "-750"}) {
    for (const char* voltage : {"4000000", "4000"}) {
      battery("battery", "Discharging", current, voltage);
      battery("bms", "Discharging", current, voltage);
      EXPECT_DOUBLE_EQ(watts(), 3) << current << " at " << voltage;
    }
  }
}

TEST_F(Sensors, OnlyDischargingBatteriesOfTheDeviceCount) {
  battery("BAT0", "Not charging", "0", "12000000");
  battery("BAT1", "Discharging", "1000000", "12000000");
  battery("hidpp_battery_0", "Discharging", "20000", "3000000");
  put("power_supply/hidpp_battery_0", {{"scope", "Device"}});
  PowerMeter meter(root.path(), 0);
  EXPECT_EQ(meter.watts(1), 12);
  battery("BAT1", "Charging", "2000000", "12000000");
  EXPECT_EQ(meter.watts(2), std::nullopt);
  expect_no_meter("charger");
  battery("BAT1", "Discharging", "0", "12000000");
  expect_no_meter("does not give its current");
}

}  // namespace
}  // namespace lowbit::os
