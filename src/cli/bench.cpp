#include <optional>
#include <set>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/cpu.h"
#include "base/cpu_budget.h"
#include "base/crews.h"
#include "cli/bench_profile.h"
#include "cli/bench_sustain.h"
#include "cli/command.h"
#include "cli/model_flags.h"
#include "cli/pacing_flags.h"
#include "cli/terminal.h"
#include "eval/speed.h"
#include "kernels/isa.h"

namespace lowbit {
namespace {

/// Of one instruction set on one number of threads.
struct Timing {
  std::string_view isa;
  int threads;
  double load_ms;
  SpeedSamples samples;
  MemoryUse memory;
  Crew prefill_crew;
  Crew decode_crew;
  std::optional<Ceilings> ceilings{};  ///< With --profile.
};

/// Each combination loads the model anew, and most of what that has to say is the same.
class UnrepeatingReporter : public TerminalReporter {
 public:
  void notice(std::string_view message) override {
    if (said_.emplace(message).second) TerminalReporter::notice(message);
  }

 private:
  std::set<std::string> said_;
};

std::string describe_rate(const std::vector<double>& samples) {
  return fmt::format("{:.1f} tok/s (median of {:.1f})", median(samples), fmt::join(samples, ", "));
}

double speedup(const std::vector<double>& rates, const std::vector<double>& baseline) {
  return median(rates) / median(baseline);
}

/// Of each class, fastest first.
std::vector<int> core_counts() {
  std::vector<int> counts;
  for (const CoreClass& one : core_classes()) counts.push_back(one.cores);
  return counts;
}

std::string describe_cores() {
  const std::vector<int> counts = core_counts();
  const std::optional<double> quota = cgroup_cpu_quota("/");
  return fmt::format("{}{}{}", fmt::join(counts, " + "), counts.size() > 1 ? ", fastest first" : "",
                     quota ? fmt::format(", under a quota of {:g}", *quota) : "");
}

std::string describe_crew(const Crew& crew) {
  if (crew.cpus.empty()) return std::to_string(crew.threads);
  return fmt::format("{} (CPUs {})", crew.threads, fmt::join(crew.cpus, ","));
}

class Bench : public Command {
 public:
  Bench() : Command("bench", "Measure speed and memory") {}

  void declare(Options& options) override {
    options.count("-p,--n-prompt", speed_.prompt, {0, kMostTokens}, "Tokens of prefill (default 512); 0 skips it");
    options.count("-n,--n-gen", speed_.generate, {0, kMostTokens}, "Steps of decode (default 128); 0 skips it");
    options.count("-d,--n-depth", speed_.depth, {0, kMostTokens}, "Tokens in the cache before each phase (default 0)");
    options.count("--parallel,-npl", speed_.parallel, {1, 256}, "Sequences decoded together (default 1)");
    options.count("-r,--repetitions", speed_.repeats, {1, 10000}, "Times to measure each phase (default 3)");
    options.flag("--profile", profiles_, "Split the time by operation, and measure the hardware's ceilings");
    options.number("--sustain", sustain_, {0.01, 1e6}, "Decode for X seconds, and show the rate and heat over time");
    pacing_.declare(options);
    options.flag("--json", json_, "Print one JSON object");
    model_.declare_name(options);
    options.counts("-t,--threads", threads_, {1, kMostThreads},
                   "Threads, or counts to compare (default: one per core)");
    options.texts("--isa", "NAME,...", isas_,
                  "Instruction set, or several to compare (default: the best; see inspect)");
    model_.declare_settings(options);
  }

  void run() override {
    for (const std::string& isa : isas_) isa_named(isa);
    if (sustain_) return run_sustained();
    if (pacing_.given()) throw UsageError("--max-tps, --max-temp and --max-watts go with --sustain SECONDS");
    const std::filesystem::path path = model_.locate(Parts::everything);
    UnrepeatingReporter reporter;
    // Those that are compared follow each other, so that a phone is about as hot for each.
    for (const size_t threads : threads_) {
      for (const std::string& isa : isas_) timings_.push_back(measure(path, isa, threads, reporter));
    }
    if (json_) return print_json(to_json());
    if (timings_.size() == 1) {
      print_alone(timings_.front());
    } else {
      print_side_by_side();
    }
    for (const Timing& timing : timings_) {
      if (timing.ceilings) print_profile(timing.isa, timing.threads, timing.samples, *timing.ceilings);
    }
  }

 private:
  void run_sustained() {
    const SpeedOptions defaults;
    if (isas_.size() > 1 || threads_.size() > 1) throw UsageError("--sustain takes one --isa and one -t");
    if (speed_.generate == 0 || speed_.depth > 0 || speed_.repeats != defaults.repeats || profiles_ ||
        (speed_.prompt != 0 && speed_.prompt != defaults.prompt)) {
      throw UsageError("--sustain only decodes, from an empty cache; leave out -p, -d, -r, -n 0 and --profile");
    }
    pacing_.check();
    model_.load.isa = isas_.front();
    model_.threads = threads_.front();
    TerminalReporter reporter;
    Runtime runtime(model_.open_to_run(reporter), model_, reporter);
    runtime.announce(model_, reporter);
    Pacer pacer = pacing_.pacer(runtime.pool, reporter);
    reporter.release();
    Json result = sustain(runtime.context, pacer, runtime.pool, speed_, *sustain_, !json_);
    result.update({{"cpu", cpu_name()}, {"isa", runtime.model.isa().name}, {"threads", runtime.pool.size()}});
    if (json_) print_json(result);
  }

  Timing measure(const std::filesystem::path& path, const std::string& isa, size_t threads,
                 TerminalReporter& reporter) const {
    ModelFlags flags = model_;
    flags.load.isa = isa;
    flags.threads = threads;
    Profile profile;
    if (profiles_) flags.context.profile = &profile;
    const Stopwatch stopwatch;
    Runtime runtime(flags.open_to_run(path, reporter), flags, reporter);
    const double load_ms = stopwatch.seconds() * 1000;
    runtime.announce(flags, reporter);
    check_fits(speed_, runtime.context);
    reporter.release();
    Timing timing{
        .isa = runtime.model.isa().name,
        .threads = runtime.pool.size(),
        .load_ms = load_ms,
        .samples = measure_speed(runtime.context, speed_, flags.context.profile),
        .memory = memory_use(),
        .prefill_crew = runtime.pool.crews().best_for(std::clamp<size_t>(speed_.prompt, 1, runtime.context.batch())),
        .decode_crew = runtime.pool.crews().best_for(std::min(speed_.parallel, runtime.context.batch()))};
    if (profiles_) timing.ceilings = measure_ceilings(runtime.model, runtime.pool);
    return timing;
  }

  double first_token_ms(const SpeedSamples& samples) const {
    return 1000 * static_cast<double>(speed_.prompt) / median(samples.prefill);
  }

  /// Those of the first instruction set on the same threads.
  const SpeedSamples& baseline_of(size_t index) const { return timings_[index - index % isas_.size()].samples; }

  std::string prefill_name() const { return fmt::format("prefill {}", speed_.prompt); }
  std::string decode_name() const {
    return fmt::format("decode {}{}", speed_.generate,
                       speed_.parallel > 1 ? fmt::format(" x {}", speed_.parallel) : "");
  }

  Json speed_json(const Timing& timing) const {
    const SpeedSamples& samples = timing.samples;
    Json speed{{"prefill_tps", samples.prefill.empty() ? Json() : Json(median(samples.prefill))},
               {"decode_tps", samples.decode.empty() ? Json() : Json(median(samples.decode))},
               {"ttft_ms", samples.prefill.empty() ? Json() : Json(first_token_ms(samples))},
               {"load_ms", timing.load_ms},
               {"prefill_samples", samples.prefill},
               {"decode_samples", samples.decode},
               {"isa", timing.isa},
               {"threads", timing.threads},
               {"prefill_threads", timing.prefill_crew.threads},
               {"decode_threads", timing.decode_crew.threads}};
    if (timing.ceilings) speed["profile"] = profile_json(samples, *timing.ceilings);
    return speed;
  }

  Json row_json(size_t index) const {
    const SpeedSamples& samples = timings_[index].samples;
    Json row = speed_json(timings_[index]);
    row["ttft_speedup"] = samples.prefill.empty() ? Json() : Json(speedup(samples.prefill, baseline_of(index).prefill));
    row["decode_speedup"] = samples.decode.empty() ? Json() : Json(speedup(samples.decode, baseline_of(index).decode));
    return row;
  }

  Json to_json() const {
    const Timing& first = timings_.front();
    Json result = speed_json(first);
    result.update({{"peak_rss_mb", megabytes(first.memory.peak)},
                   {"anon_mb", megabytes(first.memory.anonymous)},
                   {"kv_mb", megabytes(first.samples.peak_kv_bytes)},
                   {"prompt", speed_.prompt},
                   {"generate", speed_.generate},
                   {"depth", speed_.depth},
                   {"parallel", speed_.parallel},
                   {"cpu", cpu_name()},
                   {"cores", core_counts()}});
    for (size_t index = 0; index < timings_.size(); ++index) result["rows"].push_back(row_json(index));
    return result;
  }

  void print_alone(const Timing& timing) const {
    const SpeedSamples& samples = timing.samples;
    std::vector<std::vector<std::string>> table;
    const auto add = [&](std::string key, std::string value) { table.push_back({std::move(key), std::move(value)}); };
    add("cpu", fmt::format("{}, {}, {} threads", cpu_name(), timing.isa, timing.threads));
    add("cores", fmt::format("{}; prefill on {}, decode on {}", describe_cores(), describe_crew(timing.prefill_crew),
                             describe_crew(timing.decode_crew)));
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

  void print_side_by_side() const {
    std::vector<std::vector<std::string>> table(1 + timings_.size());
    for (size_t index = 0; index < timings_.size(); ++index) {
      const Timing& timing = timings_[index];
      const auto add = [&](std::string heading, std::string value) {
        if (index == 0) table[0].push_back(std::move(heading));
        table[1 + index].push_back(std::move(value));
      };
      const auto add_speedup = [&](const std::vector<double>& rates, const std::vector<double>& baseline) {
        if (isas_.size() > 1) add("speed-up", fmt::format("{:.2f}x", speedup(rates, baseline)));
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
    print_line(speed_.depth > 0 ? fmt::format("{}, at a depth of {} tokens", cpu_name(), speed_.depth) : cpu_name());
    print_table(table);
  }

  ModelFlags model_;
  std::vector<std::string> isas_ = {"auto"};
  std::vector<size_t> threads_ = {0};
  SpeedOptions speed_;
  bool profiles_ = false;
  std::optional<double> sustain_;
  PacingFlags pacing_;
  bool json_ = false;
  std::vector<Timing> timings_;
};

}  // namespace

std::unique_ptr<Command> bench_command() {
  return std::make_unique<Bench>();
}

}  // namespace lowbit
