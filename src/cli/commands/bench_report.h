#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/thread_sets.h"
#include "io/json.h"
#include "lab/eval/ceilings.h"
#include "lab/eval/speed.h"
#include "os/memory.h"

namespace lowbit {

/// The measurements of one instruction set at one thread count.
struct Timing {
  std::string_view isa;
  int threads;
  double load_ms;
  SpeedSamples samples;
  os::MemoryUse memory;
  ThreadSet prefill_thread_set;
  ThreadSet decode_thread_set;
  std::optional<Ceilings> ceilings{};  ///< With --profile.
};

/// What `bench` has measured, as JSON or as tables.
class BenchReport {
 public:
  BenchReport(const SpeedOptions& speed, size_t isa_count) : speed_(speed), isa_count_(isa_count) {}

  /// Add every instruction set for one thread count before those for the next.
  void add(Timing timing) { timings_.push_back(std::move(timing)); }

  Json to_json() const;
  void print() const;

 private:
  double first_token_ms(const SpeedSamples& samples) const;
  const SpeedSamples& baseline_of(size_t index) const;
  std::string prefill_name() const;
  std::string decode_name() const;
  Json speed_json(const Timing& timing) const;
  Json row_json(size_t index) const;
  void print_alone(const Timing& timing) const;
  void print_side_by_side() const;

  SpeedOptions speed_;
  size_t isa_count_;
  std::vector<Timing> timings_;
};

}  // namespace lowbit
