#include "lab/quantize/quantize.h"

#include <cmath>

#include <nlohmann/json.hpp>
#include <unistd.h>

#include "base/error.h"
#include "base/names.h"
#include "cli/command.h"
#include "cli/flags/file_names.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/prompt_flags.h"
#include "cli/terminal/terminal.h"
#include "io/same_file.h"
#include "ops/state/cache_format.h"

namespace lowbit {
namespace {

/// Counts layers and estimates the time left: on a bar, or where none can be drawn, on a line now and then.
class LayerReporter : public TerminalReporter {
 public:
  void progress(std::string_view task, uint64_t done, uint64_t total) override {
    if (task != "calibrating" && task != "quantizing") return TerminalReporter::progress(task, done, total);
    if (done == 0) {
      // Validation is over, so the held notices can be printed.
      release();
      since_start_ = {};
    }
    if (done == total) return bar_.erase();
    const std::string status = done == 0 ? std::string(task) : fmt::format("{}, {} left", task, time_left(done, total));
    bar_.draw(status, static_cast<double>(done), static_cast<double>(total), "layers");
    if (isatty(STDERR_FILENO) == 0 && done > 0 && (done == 1 || since_line_.seconds() >= kSecondsPerLine)) {
      print_notice(fmt::format("{}: {} of {} layers, {} left", task, done, total, time_left(done, total)));
      since_line_ = {};
    }
  }

 private:
  static constexpr double kSecondsPerLine = 10;

  std::string time_left(uint64_t done, uint64_t total) const {
    const double seconds = since_start_.seconds() * static_cast<double>(total - done) / static_cast<double>(done);
    return seconds < 100 ? fmt::format("about {:.0f} s", std::ceil(seconds))
                         : fmt::format("about {:.0f} min", seconds / 60);
  }

  ProgressBar bar_;
  Stopwatch since_start_;
  Stopwatch since_line_;
};

class Quantize : public Command {
 public:
  Quantize() : Command("quantize", "Quantize a model, by rounding or by a method that learns from a text") {
    model_.use = ModelUse::load;
  }

  void declare(Options& options) override {
    model_.declare_name(options);
    options.operand("-o,--output", "PATH", output_, "FILE.lowbit, FILE.gguf, or a new folder for the decoded weights");
    options.text("--weights", "FORMAT", model_.load.weights, "Format of the layers' weights");
    options.text("--head", "FORMAT", model_.load.head, "Format of the embeddings and the output head (default: q8_0)");
    model_.declare_tensors(options);
    model_.declare_no_mtp(options);
    model_.declare_tower(options);
    options.text("--method", "NAMES", methods_, (Methods::list() + ", or several joined by + (default: rtn)").c_str());
    options.operand("--calibration", "FILE", calibration_file_,
                    "Text like that which the model will see; - for standard input");
    options.count("--calibration-tokens", tokens_, {Calibration::kFewestTokens, kMostTokens},
                  "Most tokens to take from it (default: 8192)");
    options.number("--alpha", alpha_, {0, 1},
                   "How much of the activations' range smoothing moves (default: 0.5; awq 0.4)");
    options.count("--rank", rank_, {1, 4096}, "Rank of SVDQuant's branch (default: 32)");
    options.text("--activations", "FORMAT", model_.load.activations, "With nvfp4-calibrated, record the scales for it");
    options.text("--kv", "FORMAT", model_.context.kv, "Likewise");
    options.count("-t,--threads", model_.threads, {1, kMostThreads}, "Threads (default: one per core)");
    options.count("-c,--ctx-size", model_.context.length, {0, kMostTokens},
                  "Tokens in a window of calibration (default: 512)");
    options.count("-b,--batch-size", model_.context.batch, {1, kMostTokens}, "No effect: a window is computed at once");
    options.text("--isa", "NAME", model_.load.isa, "Instruction set (default: the best; see inspect)");
    options.text("--target", "ISA", target_, "The instruction set to pack FILE.lowbit for (default: as --isa)");
    options.flag("--json", json_, "Print one JSON object");
  }

  void run() override {
    if (output_.empty()) throw UsageError("name the output with -o: FILE.lowbit, FILE.gguf or a new folder");
    if (model_.load.weights.empty()) throw UsageError("name a format with --weights, such as iq4_nl or hif4");
    if (model_.context.length != 0 && model_.context.length < Calibration::kFewestTokens) {
      throw UsageError(
          fmt::format("-c is the window of calibration, which needs at least {} tokens", Calibration::kFewestTokens));
    }
    refuse_foreign_ending(output_, lower_case(output_).ends_with(".gguf") ? ".gguf" : ".lowbit");
    const Recipe recipe = read_recipe();
    const std::optional<Calibration> calibration = read_calibration(recipe);
    const Checkpoint checkpoint = model_.open(Parts::everything, reporter_);
    ThreadPool pool(static_cast<int>(model_.threads));
    const Stopwatch stopwatch;
    Quantizer quantizer(checkpoint, calibration, pool, reporter_);
    const size_t bytes = quantizer.write(recipe, output_);
    reporter_.release();

    const Format* format = find_format(model_.load.weights);
    const Json facts = {{"path", output_},
                        {"weights", format != nullptr ? std::string(format->name) : "keep"},
                        {"method", recipe.methods.name()},
                        {"calibration_tokens", quantizer.calibration_tokens()},
                        {"bytes", bytes},
                        {"seconds", std::round(stopwatch.seconds() * 10) / 10}};
    if (json_) return print_json(facts);
    print_facts(facts);
  }

 private:
  Recipe read_recipe() {
    Recipe recipe{.formats = model_.load,
                  .methods = Methods::named(methods_.value_or("rtn")),
                  .alpha = alpha_,
                  .target = target_};
    if (alpha_ && !recipe.methods.smooth()) {
      throw UsageError("--alpha needs a --method that smooths: " + Methods::list(&Methods::smooth));
    }
    if (rank_ && !recipe.methods.svdquant) throw UsageError("--rank needs --method svdquant");
    recipe.rank = rank_.value_or(recipe.rank);
    const CacheFormats cache = CacheFormats::named(model_.context.kv);
    for (const Format* format : {find_format(model_.load.activations), cache.keys, cache.values}) {
      recipe.records_scales |= format != nullptr && format->needs_calibration();
    }
    if (!recipe.records_scales && (!model_.load.activations.empty() || model_.context.kv != ContextOptions().kv)) {
      throw UsageError(
          "the output records only nvfp4-calibrated for --activations or --kv; give others when you run it");
    }
    return recipe;
  }

  std::optional<Calibration> read_calibration(const Recipe& recipe) {
    if (is_same_file(calibration_file_, output_)) {
      fail("{} is the calibration text, and writing would destroy it; name another output", output_);
    }
    if (!recipe.methods.need_calibration() && !recipe.records_scales) {
      if (!calibration_file_.empty()) {
        if (!methods_) throw UsageError("--calibration needs a --method that uses it, such as gptq");
        reporter_.notice("rounding to nearest does not use the calibration text; --method gptq would");
      }
      return std::nullopt;
    }
    if (calibration_file_.empty()) {
      throw UsageError(fmt::format("{} needs a text to calibrate on; name one with --calibration FILE",
                                   recipe.methods.need_calibration() ? recipe.methods.name() : "nvfp4-calibrated"));
    }
    return Calibration{read_text_argument(calibration_file_), name_of_input(calibration_file_), tokens_,
                       model_.context.length};
  }

  ModelFlags model_;
  LayerReporter reporter_;
  std::string output_;
  std::string target_;
  std::optional<std::string> methods_;
  std::string calibration_file_;
  size_t tokens_ = Calibration().tokens;
  std::optional<double> alpha_;
  std::optional<size_t> rank_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> quantize_command() {
  return std::make_unique<Quantize>();
}

}  // namespace lowbit
