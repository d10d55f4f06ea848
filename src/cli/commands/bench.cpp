#include <algorithm>
#include <optional>
#include <set>

#include <nlohmann/json.hpp>

#include "base/thread_sets.h"
#include "cli/command.h"
#include "cli/commands/bench_report.h"
#include "cli/commands/bench_sustain.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/pacing_flags.h"
#include "cli/terminal/terminal.h"
#include "kernels/isa.h"
#include "lab/eval/speed.h"
#include "os/cpu.h"

namespace lowbit {
namespace {

/// Prints each notice once, since the model is loaded again for every instruction set and thread count.
class UnrepeatingReporter : public TerminalReporter {
 public:
  void notice(std::string_view message) override {
    if (said_.emplace(message).second) TerminalReporter::notice(message);
  }

  void lossy_defaults(std::span<const LossyDefault> defaults) override {
    if (said_.insert(describe(defaults)).second) TerminalReporter::lossy_defaults(defaults);
  }

 private:
  std::set<std::string> said_;
};

class Bench : public Command {
 public:
  Bench() : Command("bench", "Measure speed and memory") { model_.use = ModelUse::load; }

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

  std::vector<std::string> common_flags() const override {
    return {"-p", "-n", "-d", "-r", "-t", "--weights", "--kv", "--parallel", "--profile", "--json"};
  }

  void run() override {
    for (const std::string& isa : isas_) isa_named(isa);
    if (sustain_) return run_sustained();
    if (pacing_.given()) throw UsageError("--max-tps, --max-temp and --max-watts go with --sustain SECONDS");
    const std::filesystem::path path = model_.locate(Parts::everything);
    UnrepeatingReporter reporter;
    BenchReport report(speed_, isas_.size());
    // The instruction sets run back to back, so that a phone is about equally hot for each.
    for (const size_t threads : threads_) {
      for (const std::string& isa : isas_) report.add(measure(path, isa, threads, reporter));
    }
    if (json_) return print_json(report.to_json());
    report.print();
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
    Engine engine(model_.load_model(model_.open_to_run(reporter), nullptr, reporter), model_.engine_options());
    model_.announce(engine, reporter);
    Pacer pacer = pacing_.pacer(engine.pool(), reporter);
    reporter.release();
    Json result = sustain(engine.context(), pacer, engine.pool(), speed_, *sustain_, !json_);
    result.update({{"cpu", os::cpu_name()}, {"isa", engine.model().isa().name}, {"threads", engine.pool().size()}});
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
    Engine engine(flags.load_model(flags.open_to_run(path, reporter), nullptr, reporter), flags.engine_options());
    const double load_ms = stopwatch.seconds() * 1000;
    flags.announce(engine, reporter);
    check_fits(speed_, engine.context());
    reporter.release();
    Timing timing{
        .isa = engine.model().isa().name,
        .threads = engine.pool().size(),
        .load_ms = load_ms,
        .samples = measure_speed(engine.context(), speed_, flags.context.profile),
        .memory = os::memory_use(),
        .prefill_thread_set =
            engine.pool().thread_sets().best_for(std::clamp<size_t>(speed_.prompt, 1, engine.context().batch())),
        .decode_thread_set = engine.pool().thread_sets().best_for(std::min(speed_.parallel, engine.context().batch()))};
    if (profiles_) timing.ceilings = measure_ceilings(engine.model(), engine.pool());
    return timing;
  }

  ModelFlags model_;
  std::vector<std::string> isas_ = {"auto"};
  std::vector<size_t> threads_ = {0};
  SpeedOptions speed_;
  bool profiles_ = false;
  std::optional<double> sustain_;
  PacingFlags pacing_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> bench_command() {
  return std::make_unique<Bench>();
}

}  // namespace lowbit
