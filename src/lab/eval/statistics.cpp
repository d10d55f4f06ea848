#include "lab/eval/statistics.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <vector>

#include "base/error.h"
#include "base/exact_math.h"

namespace lowbit {
namespace {

constexpr double kConfidence = 0.95;

/// P(|T| < sqrt(degrees) tan(angle)), which for whole degrees of freedom is a finite series in the angle's cosine.
double student_mass(double angle, size_t degrees) {
  const auto [sin, cos] = exact::sincos(angle);
  const bool odd = degrees % 2 == 1;
  double series = 0;
  double term = odd ? cos : 1;
  for (size_t power = degrees % 2; power + 2 <= degrees; power += 2) {
    series += term;
    term *= cos * cos * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  return odd ? (angle + sin * series) * 2 / std::numbers::pi : sin * series;
}

double student_critical_value(size_t degrees) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int bit = 0; bit < std::numeric_limits<double>::digits; ++bit) {
    const double middle = (low + high) / 2;
    (student_mass(middle, degrees) < kConfidence ? low : high) = middle;
  }
  const auto [sin, cos] = exact::sincos(low);
  return std::sqrt(static_cast<double>(degrees)) * sin / cos;
}

std::vector<double> paired_differences(std::span<const double> first, std::span<const double> second) {
  if (first.size() != second.size()) fail("{} measurements cannot be paired with {}", first.size(), second.size());
  std::vector<double> differences(first.size());
  for (size_t i = 0; i < first.size(); ++i) differences[i] = first[i] - second[i];
  return differences;
}

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Estimate estimate_mean(std::span<const double> sample) {
  if (sample.empty()) fail("there are no measurements to average");
  const auto count = static_cast<double>(sample.size());
  const double mean = std::accumulate(sample.begin(), sample.end(), 0.0) / count;
  if (sample.size() == 1) {
    constexpr double kUnknown = std::numeric_limits<double>::infinity();
    return {1, mean, kUnknown, kUnknown};
  }
  double squares = 0;
  for (const double value : sample) squares += (value - mean) * (value - mean);
  const double standard_error = std::sqrt(squares / (count - 1) / count);
  return {sample.size(), mean, standard_error, standard_error * student_critical_value(sample.size() - 1)};
}

Estimate estimate_paired_difference(std::span<const double> first, std::span<const double> second) {
  return estimate_mean(paired_differences(first, second));
}

ShareInterval wilson_interval(std::span<const double> sample) {
  constexpr double kNormalCriticalValue = 1.959963984540054;
  const double share = estimate_mean(sample).mean;
  const double pull = kNormalCriticalValue * kNormalCriticalValue / static_cast<double>(sample.size());
  const double centre = (share + pull / 2) / (1 + pull);
  const double margin = std::sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull);
  return {std::clamp(centre - margin, 0.0, share), std::clamp(centre + margin, share, 1.0)};
}

double sign_test(std::span<const double> first, std::span<const double> second) {
  double above = 0;
  double below = 0;
  for (const double difference : paired_differences(first, second)) {
    if (difference != 0) ++(difference > 0 ? above : below);
  }
  // Work in logarithms, since 2^-n underflows for thousands of pairs.
  double log_chance = -(above + below) * std::numbers::ln2;
  double tail = 0;
  for (size_t count = 0; count <= static_cast<size_t>(std::min(above, below)); ++count) {
    const auto heads = static_cast<double>(count);
    if (count > 0) log_chance += exact::log((above + below + 1 - heads) / heads);
    tail += exact::exp(log_chance);
  }
  return std::min(2 * tail, 1.0);
}

}  // namespace lowbit
