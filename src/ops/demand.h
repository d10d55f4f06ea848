#pragma once

namespace lowbit {

/// The minimum memory traffic and multiply-adds of an operation, for a roofline estimate.
struct Demand {
  double bytes = 0;  ///< The weights and KV cache, each read once.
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
