#include "lab/eval/speed.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/stopwatch.h"
#include "model/model.h"

namespace lowbit {
namespace {

constexpr size_t kWarmUpPrompt = 32;
constexpr size_t kWarmUpSteps = 4;

class Workload {
 public:
  Workload(Context& context, const SpeedOptions& options, Profile* profile)
      : context_(context), options_(options), profile_(profile) {}

  double prefill_rate(size_t tokens, Profile& costs) {
    return_to_depth(0);
    return rate(tokens, costs, [&] {
      add_rows(0, tokens);
      rows_.back().wants_logits = true;
      step();
    });
  }

  double decode_rate(size_t steps, Profile& costs) {
    for (size_t sequence = 0; sequence < options_.parallel; ++sequence) return_to_depth(sequence);
    return rate(steps * options_.parallel, costs, [&] {
      for (size_t i = 0; i < steps; ++i) {
        for (size_t sequence = 0; sequence < options_.parallel; ++sequence) {
          add_rows(sequence, 1);
          rows_.back().wants_logits = true;
        }
        step();
      }
    });
  }

 private:
  template <class Steps>
  double rate(size_t tokens, Profile& costs, const Steps& steps) {
    if (profile_ != nullptr) *profile_ = costs;
    const Stopwatch stopwatch;
    steps();
    const double seconds = stopwatch.seconds();
    if (profile_ != nullptr) costs = *profile_;
    return static_cast<double>(tokens) / seconds;
  }

  void return_to_depth(size_t sequence) {
    const size_t kept = context_.rewind(sequence, std::min(options_.depth, context_.length(sequence)));
    add_rows(sequence, options_.depth - kept);
    if (!rows_.empty()) step();
  }

  void add_rows(size_t sequence, size_t count) {
    const size_t first = context_.length(sequence);
    const size_t vocabulary = context_.model().spec().vocabulary;
    for (size_t i = 0; i < count; ++i) {
      rows_.push_back({sequence, first + i, static_cast<Token>(random_() % vocabulary), false});
    }
  }

  void step() {
    context_.step(rows_);
    rows_.clear();
  }

  Context& context_;
  const SpeedOptions& options_;
  Profile* profile_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): every run must get the same tokens.
  std::vector<Row> rows_;
};

}  // namespace

void check_fits(const SpeedOptions& options, const Context& context) {
  const size_t needed = options.depth + std::max(options.prompt, options.generate);
  if (needed > context.max_length()) {
    fail("the benchmark needs {} tokens and the context holds {}; lower -p, -n or -d, or raise -c", needed,
         context.max_length());
  }
  context.require_room_for(1, needed);
  if (options.generate > 0) context.require_room_for(options.parallel, options.depth + options.generate);
}

SpeedSamples measure_speed(Context& context, const SpeedOptions& options, Profile* profile) {
  check_fits(options, context);
  Workload workload(context, options, profile);
  SpeedSamples samples;
  Profile warm_up;
  if (options.prompt > 0) {
    workload.prefill_rate(std::min(options.prompt, kWarmUpPrompt), warm_up);
    for (size_t i = 0; i < options.repeats; ++i) {
      samples.prefill.push_back(workload.prefill_rate(options.prompt, samples.prefill_profile));
    }
    samples.peak_kv_bytes = context.kv_bytes();
  }
  if (options.generate > 0) {
    workload.decode_rate(std::min(options.generate, kWarmUpSteps), warm_up);
    for (size_t i = 0; i < options.repeats; ++i) {
      samples.decode.push_back(workload.decode_rate(options.generate, samples.decode_profile));
    }
    samples.peak_kv_bytes = std::max(samples.peak_kv_bytes, context.kv_bytes());
  }
  return samples;
}

}  // namespace lowbit
