#pragma once

#include <optional>

namespace lowbit {

/// Holds one reading under its limit, by setting the share of the full work that may be done. Above the limit the
/// share falls; in a band below it the share stays; only below that band does it rise again.
class Governor {
 public:
  struct Settings {
    double limit;
    double band;
    /// How many seconds ahead to follow the reading's trend. Heat goes on rising after the work has been cut.
    double foresight;
    double least_effort;
  };

  explicit Governor(const Settings& settings) : settings_(settings) {}

  /// Takes a reading, `seconds` after the last.
  void update(double reading, double seconds);
  /// After a break, the readings before it say nothing of the trend.
  void forget_trend() { level_.reset(); }

  /// From `least_effort` to 1.
  double effort() const { return effort_; }
  /// Whether even the least effort is too much.
  bool is_overwhelmed() const { return effort_ == settings_.least_effort && level_ > settings_.limit; }

 private:
  Settings settings_;
  double effort_ = 1;
  std::optional<double> level_;  ///< The reading, smoothed.
  double earlier_level_ = 0;     ///< That, smoothed again: it lags by the slope times the time of smoothing.
};

}  // namespace lowbit
