#pragma once

namespace lowbit {

/// The least that an operation asks of the hardware.
struct Demand {
  double bytes = 0;  ///< Of weights and cache, each read once.
  double integer_products = 0;
  double float_products = 0;

  Demand& operator+=(const Demand& other) {
    bytes += other.bytes;
    integer_products += other.integer_products;
    float_products += other.float_products;
    return *this;
  }
};

}  // namespace lowbit
