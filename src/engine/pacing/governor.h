#pragma once

#include <optional>

namespace lowbit {

/// A feedback controller that keeps one sensor reading under its limit by setting the effort, the allowed fraction of
/// full speed. Effort falls above the limit, holds within `band` below it, and rises below that.
class Governor {
 public:
  struct Settings {
    double limit;
    double band;
    /// How many seconds ahead to extrapolate the reading, since temperature keeps rising after work is cut.
    double foresight;
    double least_effort;
  };

  explicit Governor(const Settings& settings) : settings_(settings) {}

  /// Takes a reading, `seconds` after the last.
  void update(double reading, double seconds);
  /// Call after an idle period, since earlier readings say nothing of the current trend.
  void forget_trend() { level_.reset(); }

  /// From `least_effort` to 1.
  double effort() const { return effort_; }
  /// Whether the reading is over the limit even at the least effort.
  bool is_overwhelmed() const { return effort_ == settings_.least_effort && level_ > settings_.limit; }

 private:
  Settings settings_;
  double effort_ = 1;
  std::optional<double> level_;  ///< The reading, smoothed.
  double earlier_level_ = 0;     ///< `level_` smoothed again; it lags by the slope times the time constant.
};

}  // namespace lowbit
