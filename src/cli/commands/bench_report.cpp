#include "cli/commands/bench_report.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "cli/commands/bench_profile.h"
#include "cli/terminal/terminal.h"
#include "lab/eval/statistics.h"
#include "os/cores.h"
#include "os/cpu.h"

namespace lowbit {
namespace {

std::string describe_rate(const std::vector<double>& samples) {
  return fmt::format("{:.1f} tok/s (median of {:.1f})", median(samples), fmt::join(samples, ", "));
}

double speedup(const std::vector<double>& rates, const std::vector<double>& baseline) {
  return median(rates) / median(baseline);
}

/// The number of cores in each class, fastest first.
std::vector<int> core_counts() {
  std::vector<int> counts;
  for (const os::CoreClass& one : os::core_classes()) counts.push_back(one.cores);
  return counts;
}

std::string describe_cores() {
  const std::vector<int> counts = core_counts();
  const std::optional<double> quota = os::cpu_quota();
  return fmt::format("{}{}{}", fmt::join(counts, " + "), counts.size() > 1 ? ", fastest first" : "",
                     quota ? fmt::format(", under a quota of {:g}", *quota) : "");
}

std::string describe_thread_set(const ThreadSet& thread_set) {
  if (thread_set.cpus.empty()) return std::to_string(thread_set.threads);
  return fmt::format("{} (CPUs {})", thread_set.threads, fmt::join(thread_set.cpus, ","));
}

}  // namespace

double BenchReport::first_token_ms(const SpeedSamples& samples) const {
  return 1000 * static_cast<double>(speed_.prompt) / median(samples.prefill);
}

/// The samples of the first instruction set at the same thread count.
const SpeedSamples& BenchReport::baseline_of(size_t index) const {
  return timings_[index - index % isa_count_].samples;
}

std::string BenchReport::prefill_name() const {
  return fmt::format("prefill {}", speed_.prompt);
}
std::string BenchReport::decode_name() const {
  return fmt::format("decode {}{}", speed_.generate, speed_.parallel > 1 ? fmt::format(" x {}", speed_.parallel) : "");
}

Json BenchReport::speed_json(const Timing& timing) const {
  const SpeedSamples& samples = timing.samples;
  Json speed{{"prefill_tps", samples.prefill.empty() ? Json() : Json(median(samples.prefill))},
             {"decode_tps", samples.decode.empty() ? Json() : Json(median(samples.decode))},
             {"ttft_ms", samples.prefill.empty() ? Json() : Json(first_token_ms(samples))},
             {"load_ms", timing.load_ms},
             {"prefill_samples", samples.prefill},
             {"decode_samples", samples.decode},
             {"isa", timing.isa},
             {"threads", timing.threads},
             {"prefill_threads", timing.prefill_thread_set.threads},
             {"decode_threads", timing.decode_thread_set.threads}};
  if (timing.ceilings) speed["profile"] = profile_json(samples, *timing.ceilings);
  return speed;
}

Json BenchReport::row_json(size_t index) const {
  const SpeedSamples& samples = timings_[index].samples;
  Json row = speed_json(timings_[index]);
  row["ttft_speedup"] = samples.prefill.empty() ? Json() : Json(speedup(samples.prefill, baseline_of(index).prefill));
  row["decode_speedup"] = samples.decode.empty() ? Json() : Json(speedup(samples.decode, baseline_of(index).decode));
  return row;
}

Json BenchReport::to_json() const {
  const Timing& first = timings_.front();
  Json result = speed_json(first);
  result.update({{"peak_rss_mb", megabytes(first.memory.peak)},
                 {"anon_mb", megabytes(first.memory.anonymous)},
                 {"kv_mb", megabytes(first.samples.peak_kv_bytes)},
                 {"prompt", speed_.prompt},
                 {"generate", speed_.generate},
                 {"depth", speed_.depth},
                 {"parallel", speed_.parallel},
                 {"cpu", os::cpu_name()},
                 {"cores", core_counts()}});
  for (size_t index = 0; index < timings_.size(); ++index) result["rows"].push_back(row_json(index));
  return result;
}

void BenchReport::print_alone(const Timing& timing) const {
  const SpeedSamples& samples = timing.samples;
  std::vector<std::vector<std::string>> table;
  const auto add = [&](std::string key, std::string value) { table.push_back({std::move(key), std::move(value)}); };
  add("cpu", fmt::format("{}, {}, {} threads", os::cpu_name(), timing.isa, timing.threads));
  add("cores",
      fmt::format("{}; prefill on {}, decode on {}", describe_cores(), describe_thread_set(timing.prefill_thread_set),
                  describe_thread_set(timing.decode_thread_set)));
  add("load", fmt::format("{:.0f} ms", timing.load_ms));
  if (speed_.depth > 0) add("depth", fmt::format("{} tokens", speed_.depth));
  if (!samples.prefill.empty()) {
    add(prefill_name(), describe_rate(samples.prefill));
    add("first token", fmt::format("{:.1f} ms", first_token_ms(samples)));
  }
  if (!samples.decode.empty()) add(decode_name(), describe_rate(samples.decode));
  add("memory", fmt::format("{:.0f} MB peak, {:.0f} MB anonymous, {:.1f} MB KV cache", megabytes(timing.memory.peak),
                            megabytes(timing.memory.anonymous), megabytes(samples.peak_kv_bytes)));
  print_table(table);
}

void BenchReport::print_side_by_side() const {
  std::vector<std::vector<std::string>> table(1 + timings_.size());
  for (size_t index = 0; index < timings_.size(); ++index) {
    const Timing& timing = timings_[index];
    const auto add = [&](std::string heading, std::string value) {
      if (index == 0) table[0].push_back(std::move(heading));
      table[1 + index].push_back(std::move(value));
    };
    const auto add_speedup = [&](const std::vector<double>& rates, const std::vector<double>& baseline) {
      if (isa_count_ > 1) add("speed-up", fmt::format("{:.2f}x", speedup(rates, baseline)));
    };
    add("threads", std::to_string(timing.threads));
    add("isa", std::string(timing.isa));
    if (const std::vector<double>& rates = timing.samples.prefill; !rates.empty()) {
      add(prefill_name(), fmt::format("{:.1f} tok/s", median(rates)));
      add("first token", fmt::format("{:.1f} ms", first_token_ms(timing.samples)));
      add_speedup(rates, baseline_of(index).prefill);
    }
    if (const std::vector<double>& rates = timing.samples.decode; !rates.empty()) {
      add(decode_name(), fmt::format("{:.1f} tok/s", median(rates)));
      add_speedup(rates, baseline_of(index).decode);
    }
  }
  print_line(speed_.depth > 0 ? fmt::format("{}, at a depth of {} tokens", os::cpu_name(), speed_.depth)
                              : os::cpu_name());
  print_table(table);
}

void BenchReport::print() const {
  if (timings_.size() == 1) {
    print_alone(timings_.front());
  } else {
    print_side_by_side();
  }
  for (const Timing& timing : timings_) {
    if (timing.ceilings) print_profile(timing.isa, timing.threads, timing.samples, *timing.ceilings);
  }
}

}  // namespace lowbit
