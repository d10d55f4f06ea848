#include "os/linux/power_meter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "os/linux/sysfs.h"

namespace lowbit::os {
namespace {

/// Linux specifies µA and µV, with either sign, but some phones report mA and mV. No running device is under 10 mA or
/// 0.1 V, which tells the units apart.
std::optional<double> discharge_watts(const std::filesystem::path& battery) {
  const auto magnitude = [&](const char* name) { return std::abs(sysfs::integer(battery / name).value_or(0)); };
  const auto in_units = [](double value, double least) { return value / (value < least * 1e6 ? 1e3 : 1e6); };
  const double watts = in_units(magnitude("current_now"), 0.01) * in_units(magnitude("voltage_now"), 0.1);
  if (watts > 0) return watts;
  if (const double microwatts = magnitude("power_now"); microwatts > 0) return microwatts / 1e6;
  return std::nullopt;
}

}  // namespace

PowerMeter::PowerMeter(const std::filesystem::path& root, double now)
    : counted_at_(now), description_("the processor") {
  const auto no_counters = open_counters(root);
  if (!no_counters) return;
  const auto no_batteries = open_batteries(root);
  description_ = no_batteries ? *no_counters + ", and " + *no_batteries : "the battery";
}

std::optional<double> PowerMeter::watts(double now) {
  return counters_.empty() ? battery_watts() : counted_watts(now);
}

std::optional<std::string> PowerMeter::open_counters(const std::filesystem::path& root) {
  const std::filesystem::path folder = root / "sys/class/powercap";
  for (const std::filesystem::path& zone : sysfs::entries(folder)) {
    // AMD's zones have this name too. The others count a part of a package, or the same energy again.
    if (!zone.filename().string().starts_with("intel-rapl:")) continue;
    if (!sysfs::text(zone / "name").starts_with("package")) continue;
    const std::filesystem::path file = zone / "energy_uj";
    const auto energy = sysfs::integer(file);
    const auto range = sysfs::integer(zone / "max_energy_range_uj");
    if (!energy || !range) {
      counters_.clear();
      return "the RAPL counter " + file.string() + " cannot be read (often only root may)";
    }
    counters_.push_back({file, *range, *energy});
  }
  if (counters_.empty()) return folder.string() + " has no RAPL counter";
  return std::nullopt;
}

std::optional<std::string> PowerMeter::open_batteries(const std::filesystem::path& root) {
  batteries_ = sysfs::batteries(root);
  if (batteries_.empty()) return "no battery can be read";
  if (battery_watts()) return std::nullopt;
  const auto is_discharging = [](const auto& battery) { return sysfs::text(battery / "status") == "discharging"; };
  return std::ranges::any_of(std::exchange(batteries_, {}), is_discharging)
             ? "the battery does not give its current"
             : "the battery shows the draw only while the charger is unplugged";
}

std::optional<double> PowerMeter::counted_watts(double now) {
  std::vector<Counter> counters = counters_;
  double microjoules = 0;
  for (Counter& counter : counters) {
    const auto energy = sysfs::integer(counter.file);
    if (!energy) return std::nullopt;
    microjoules += *energy - counter.last + (*energy < counter.last ? counter.range : 0);
    counter.last = *energy;
  }
  counters_ = std::move(counters);
  // A counter moves about once in a millisecond.
  return microjoules / 1e6 / std::max(now - std::exchange(counted_at_, now), 1e-3);
}

std::optional<double> PowerMeter::battery_watts() const {
  std::optional<double> total;
  for (const std::filesystem::path& battery : batteries_) {
    if (sysfs::text(battery / "status") != "discharging") continue;
    const auto watts = discharge_watts(battery);
    if (!watts) return std::nullopt;
    total = total.value_or(0) + *watts;
  }
  return total;
}

}  // namespace lowbit::os
