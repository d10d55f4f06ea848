#include "os/linux/thermometer.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "os/linux/sysfs.h"

namespace lowbit::os {
namespace {

// Parts of the names of zones and chips. Others measure disks, modems and cameras, or are no thermometers at all:
// Qualcomm's "soc" is the state of charge.
constexpr std::string_view kProcessorSensors[] = {"cpu",     "x86_pkg",     "coretemp",    "k10temp", "zenpower",
                                                  "tsens",   "cluster",     "big",         "mid",     "little",
                                                  "package", "soc-thermal", "soc_thermal", "soc_max"};
constexpr std::string_view kBoardSensors[] = {"acpitz", "skin"};
// Snapdragon's cpu-hw-trip-0 and the like always read the threshold at which the hardware throttles.
constexpr std::string_view kThresholdZone = "trip";

std::vector<std::filesystem::path> sensors_named(const std::filesystem::path& root,
                                                 std::span<const std::string_view> parts) {
  const auto is_wanted = [&](const std::string& name) {
    const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
    return std::ranges::any_of(parts, has) && !has(kThresholdZone);
  };
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::path& zone : sysfs::entries(root / "sys/class/thermal")) {
    if (is_wanted(sysfs::text(zone / "type"))) files.push_back(zone / "temp");
  }
  for (const std::filesystem::path& chip : sysfs::entries(root / "sys/class/hwmon")) {
    if (!is_wanted(sysfs::text(chip / "name"))) continue;
    for (const std::filesystem::path& file : sysfs::entries(chip)) {
      const std::string name = file.filename();
      if (name.starts_with("temp") && name.ends_with("_input")) files.push_back(file);
    }
  }
  return files;
}

std::vector<std::filesystem::path> battery_sensors(const std::filesystem::path& root) {
  std::vector<std::filesystem::path> files = sysfs::batteries(root);
  for (std::filesystem::path& file : files) file /= "temp";
  return files;
}

/// Thousandths of a degree are the rule, but batteries give tenths, and older phones tenths or whole degrees.
/// A sensor that is switched off gives 0, or something far below.
std::optional<double> read_celsius(const std::filesystem::path& file) {
  constexpr double kHottest = 150;
  const double value = sysfs::integer(file).value_or(0);
  if (value <= 0) return std::nullopt;
  const bool is_of_battery = file.parent_path().parent_path().filename() == "power_supply";
  for (const double per_degree : {is_of_battery ? 10 : 1, 10, 1000}) {
    if (value / per_degree <= kHottest) return value / per_degree;
  }
  return std::nullopt;
}

}  // namespace

Thermometer::Thermometer(const std::filesystem::path& root) {
  const auto takes = [this](std::vector<std::filesystem::path> files, const char* description) {
    files_ = std::move(files);
    description_ = description;
    return celsius().has_value();
  };
  if (takes(sensors_named(root, kProcessorSensors), "the processor")) return;
  if (takes(sensors_named(root, kBoardSensors), "the board")) return;
  if (takes(battery_sensors(root), "the battery")) return;
  files_.clear();
  description_ = "no temperature of the processor, board or battery can be read in " + (root / "sys/class").string();
}

std::optional<double> Thermometer::celsius() const {
  std::optional<double> hottest;
  for (const std::filesystem::path& file : files_) hottest = std::max(hottest, read_celsius(file));
  return hottest;
}

}  // namespace lowbit::os
