#include "base/exact_math.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

// floor, frexp and ldexp are the only library calls here: their results are exact.
namespace lowbit::exact {
namespace {

// Constants split so that the leading parts times a modest integer are exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
constexpr double kHalfPiHigh = 0x1.921fb4p+0;
constexpr double kHalfPiMiddle = 0x1.4442dp-24;
constexpr double kHalfPiLow = 0x1.8469898cc517p-48;

/// 1 - x/(n (n+1)) (1 - x/((n+2) (n+3)) (...)): the series of cos for n = 1 and of sin(r)/r for n = 2, with x = r^2.
template <int kFirst>
double alternating_series(double x) {
  double sum = 1;
#pragma GCC unroll 9
  for (int n = kFirst + 16; n >= kFirst; n -= 2) sum = 1 - sum * x * (1.0 / (n * (n + 1)));
  return sum;
}

}  // namespace

double exp(double x) {
  if (std::isnan(x)) return x;
  if (x < -708) return 0;
  if (x > 709) return std::numeric_limits<double>::infinity();
  const double twos = std::floor(x * std::numbers::log2e + 0.5);
  const double rest = (x - twos * kLn2High) - twos * kLn2Low;
  double sum = 1;
#pragma GCC unroll 13
  for (int n = 13; n >= 1; --n) sum = 1 + sum * (rest * (1.0 / n));
  return std::ldexp(sum, static_cast<int>(twos));
}

double log(double x) {
  int twos = 0;
  double fraction = std::frexp(x, &twos);
  if (fraction < std::numbers::sqrt2 / 2) {
    fraction *= 2;
    --twos;
  }
  // log(f) = 2 atanh(t), and |t| < 0.172.
  const double t = (fraction - 1) / (fraction + 1);
  double sum = 0;
  for (int n = 23; n >= 1; n -= 2) sum = 1.0 / n + sum * t * t;
  return twos * kLn2High + (twos * kLn2Low + 2 * t * sum);
}

SinCos sincos(double x) {
  const double quarters = std::floor(x * (2 / std::numbers::pi) + 0.5);
  const double rest = ((x - quarters * kHalfPiHigh) - quarters * kHalfPiMiddle) - quarters * kHalfPiLow;
  const double sin = rest * alternating_series<2>(rest * rest);
  const double cos = alternating_series<1>(rest * rest);
  switch (static_cast<int64_t>(quarters) & 3) {
    case 0:
      return {sin, cos};
    case 1:
      return {cos, -sin};
    case 2:
      return {-sin, -cos};
    default:
      return {-cos, sin};
  }
}

}  // namespace lowbit::exact
