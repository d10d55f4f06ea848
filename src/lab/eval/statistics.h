#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace lowbit {

/// `values` must not be empty.
double median(std::vector<double> values);

/// The mean of a sample, and how well it is known. One value says nothing of the spread: then the standard error and
/// the margin are infinite, which JSON shows as null.
struct Estimate {
  size_t count = 0;
  double mean = 0;
  double standard_error = 0;  ///< From the variance with n - 1 in its denominator.
  double margin = 0;          ///< Half the width of the 95% interval, by Student's t.

  double low() const { return mean - margin; }
  double high() const { return mean + margin; }

  /// For a difference: whether it is significant at the 5% level.
  bool excludes_zero() const { return low() > 0 || high() < 0; }
};

/// An empty sample is an Error.
Estimate estimate_mean(std::span<const double> sample);

/// Estimates the mean of `first[i] - second[i]`, two measurements of the same items. Unequal sizes are an Error.
Estimate estimate_paired_difference(std::span<const double> first, std::span<const double> second);

struct ShareInterval {
  double low;
  double high;
};

/// Wilson's 95% interval for the share of ones among zeros and ones. Unlike Student's, it stays within 0 and 1, and
/// has a width when they are all alike.
ShareInterval wilson_interval(std::span<const double> sample);

/// The exact two-sided p-value of the sign test. Tied pairs are ignored.
double sign_test(std::span<const double> first, std::span<const double> second);

}  // namespace lowbit
