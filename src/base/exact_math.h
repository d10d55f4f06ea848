#pragma once

/// Elementary functions built from IEEE additions, multiplications and divisions alone, so that they give the same
/// bits with any C library on any CPU. Each is within a few units in the last place of a double.
namespace lowbit::exact {

double exp(double x);

/// For finite x > 0.
double log(double x);

inline double sigmoid(double x) {
  return 1 / (1 + exp(-x));
}

/// ln(1 + e^x), to within 2^-52. Past 40, that is x.
inline double softplus(double x) {
  return x < 40 ? log(1 + exp(x)) : x;
}

struct SinCos {
  double sin;
  double cos;
};

/// For |x| < 2^30.
SinCos sincos(double x);

}  // namespace lowbit::exact
