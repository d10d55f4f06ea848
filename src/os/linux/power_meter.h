#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lowbit::os {

/// Measures the power of the CPU packages by their RAPL counters, or else of the whole device by its batteries.
class PowerMeter {
 public:
  /// `root` is "/", or a made-up tree. `now` is in seconds, from any fixed moment.
  PowerMeter(const std::filesystem::path& root, double now);

  bool exists() const { return !counters_.empty() || !batteries_.empty(); }
  /// What it measures, as in "the battery"; or why there is none.
  const std::string& description() const { return description_; }
  /// RAPL gives the mean since the last call. A battery gives nothing unless it is discharging.
  std::optional<double> watts(double now);

 private:
  /// An energy counter in microjoules, which wraps to 0 at `range`.
  struct Counter {
    std::filesystem::path file;
    double range;
    double last;
  };

  /// Each `open_` function returns the reason if it fails.
  std::optional<std::string> open_counters(const std::filesystem::path& root);
  std::optional<std::string> open_batteries(const std::filesystem::path& root);

  std::optional<double> counted_watts(double now);
  std::optional<double> battery_watts() const;

  std::vector<Counter> counters_;
  double counted_at_;
  std::vector<std::filesystem::path> batteries_;
  std::string description_;
};

}  // namespace lowbit::os
