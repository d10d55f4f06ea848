#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <initializer_list>
#include <string_view>

#include "ops/demand.h"

namespace lowbit {

class Linear;

/// The parts of a step, in their order. A projection includes the rounding of its input.
enum class Operation { embedding, qkv, rope_and_cache, attention, attention_output, gate_and_up, down, norms, head };

inline constexpr std::array<std::string_view, 9> kOperationNames{
    "embedding", "qkv", "rope_and_cache", "attention", "attention_output", "gate_and_up", "down", "norms", "head"};

struct Cost {
  double seconds = 0;
  Demand demand;

  Cost& operator+=(const Cost& other);
};

/// What some steps cost.
struct Profile {
  std::array<Cost, kOperationNames.size()> operations{};

  Cost total() const;
};

/// Fills a Profile. Without one it does nothing, not even read the clock.
class Profiler {
 public:
  explicit Profiler(Profile* profile) : profile_(profile) {}

  void start();

  /// These charge an operation with the time since the last call.
  void finish(Operation operation, size_t tokens = 0, std::initializer_list<const Linear*> linears = {});
  template <class GetDemand>
  void finish_with(Operation operation, const GetDemand& demand) {
    if (profile_ != nullptr) charge(operation, demand());
  }

 private:
  void charge(Operation operation, const Demand& demand);

  Profile* profile_;
  std::chrono::steady_clock::time_point last_;
};

}  // namespace lowbit
