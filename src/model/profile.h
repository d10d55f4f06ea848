#pragma once

#include <chrono>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/demand.h"

namespace lowbit {

struct Cost {
  double seconds = 0;
  Demand demand;

  Cost& operator+=(const Cost& other);
};

/// What some steps cost.
struct Profile {
  /// By the operation's name, in the order of first use. A projection includes the rounding of its input.
  std::vector<std::pair<std::string_view, Cost>> operations{};

  Cost total() const;
};

/// Fills a Profile. Without one it does nothing, not even read the clock.
class Profiler {
 public:
  explicit Profiler(Profile* profile) : profile_(profile) {}

  void start();
  /// These charge an operation, whose name is a literal, with the time since the last call.
  void finish(std::string_view operation) {
    if (profile_ != nullptr) charge(operation, {});
  }
  template <class GetDemand>
  void finish(std::string_view operation, const GetDemand& demand) {
    if (profile_ != nullptr) charge(operation, demand());
  }

 private:
  void charge(std::string_view operation, const Demand& demand);

  Profile* profile_;
  std::chrono::steady_clock::time_point last_;
};

}  // namespace lowbit
