#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/cpu.h"
#include "cli/command.h"
#include "cli/model_flags.h"
#include "cli/terminal.h"
#include "eval/speed.h"
#include "kernels/isa.h"

namespace lowbit {
namespace {

struct Measurement {
  double load_ms;
  SpeedSamples samples;
  MemoryUse memory;
};

std::string describe_rate(const std::vector<double>& samples) {
  return fmt::format("{:.1f} tok/s (median of {:.1f})", median(samples), fmt::join(samples, ", "));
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
    options.flag("--json", json_, "Print one JSON object");
    model_.declare(options);
  }

  void run() override {
    TerminalReporter reporter;
    const std::filesystem::path path = model_.locate(Parts::everything);
    const Stopwatch stopwatch;
    Runtime runtime(model_.open_to_run(path, reporter), model_, reporter);
    const double load_ms = stopwatch.seconds() * 1000;
    runtime.announce(model_, reporter);
    check_fits(speed_, runtime.context);
    reporter.release();

    const Measurement measurement{load_ms, measure_speed(runtime.context, speed_), memory_use()};
    if (json_) {
      print_json(to_json(runtime, measurement));
    } else {
      print_text(runtime, measurement);
    }
  }

 private:
  double first_token_ms(const SpeedSamples& samples) const {
    return 1000 * static_cast<double>(speed_.prompt) / median(samples.prefill);
  }

  Json to_json(const Runtime& runtime, const Measurement& measurement) const {
    const SpeedSamples& samples = measurement.samples;
    return {{"prefill_tps", samples.prefill.empty() ? Json() : Json(median(samples.prefill))},
            {"decode_tps", samples.decode.empty() ? Json() : Json(median(samples.decode))},
            {"ttft_ms", samples.prefill.empty() ? Json() : Json(first_token_ms(samples))},
            {"load_ms", measurement.load_ms},
            {"peak_rss_mb", megabytes(measurement.memory.peak)},
            {"anon_mb", megabytes(measurement.memory.anonymous)},
            {"kv_mb", megabytes(samples.peak_kv_bytes)},
            {"prefill_samples", samples.prefill},
            {"decode_samples", samples.decode},
            {"prompt", speed_.prompt},
            {"generate", speed_.generate},
            {"depth", speed_.depth},
            {"parallel", speed_.parallel},
            {"isa", runtime.model.isa().name},
            {"threads", runtime.pool.size()},
            {"cpu", cpu_name()}};
  }

  void print_text(const Runtime& runtime, const Measurement& measurement) const {
    const SpeedSamples& samples = measurement.samples;
    std::vector<std::vector<std::string>> table;
    const auto add = [&](std::string key, std::string value) { table.push_back({std::move(key), std::move(value)}); };
    add("cpu", fmt::format("{}, {}, {} threads", cpu_name(), runtime.model.isa().name, runtime.pool.size()));
    add("load", fmt::format("{:.0f} ms", measurement.load_ms));
    if (speed_.depth > 0) add("depth", fmt::format("{} tokens", speed_.depth));
    if (!samples.prefill.empty()) {
      add(fmt::format("prefill {}", speed_.prompt), describe_rate(samples.prefill));
      add("first token", fmt::format("{:.1f} ms", first_token_ms(samples)));
    }
    if (!samples.decode.empty()) {
      const std::string sequences = speed_.parallel > 1 ? fmt::format(" x {}", speed_.parallel) : "";
      add(fmt::format("decode {}{}", speed_.generate, sequences), describe_rate(samples.decode));
    }
    add("memory",
        fmt::format("{:.0f} MB peak, {:.0f} MB anonymous, {:.1f} MB KV cache", megabytes(measurement.memory.peak),
                    megabytes(measurement.memory.anonymous), megabytes(samples.peak_kv_bytes)));
    print_table(table);
  }

  ModelFlags model_;
  SpeedOptions speed_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> bench_command() {
  return std::make_unique<Bench>();
}

}  // namespace lowbit
