#include "lab/quantize/quantize.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <nlohmann/json.hpp>

#include "base/decimal.h"
#include "base/error.h"
#include "base/names.h"
#include "cli/command.h"
#include "cli/flags/file_names.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/prompt_flags.h"
#include "cli/terminal/work_reporter.h"
#include "io/same_file.h"
#include "model/load/read_spec.h"
#include "ops/state/cache_format.h"

namespace lowbit {
namespace {

/// A size target is worth a longer calibration.
constexpr size_t kTokensForSize = 16384;

/// From a number and a unit, as in 700MB or 1.5GiB.
double parse_size(const std::string& text) {
  constexpr std::pair<std::string_view, double> kUnits[] = {{"b", 1},        {"kb", 1e3},     {"mb", 1e6},
                                                            {"m", 1e6},      {"gb", 1e9},     {"g", 1e9},
                                                            {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
  std::string_view rest = text;
  const double number = take_number(rest).value_or(0);
  std::string unit = lower_case(rest);
  std::erase(unit, ' ');
  const auto* known = std::ranges::find(kUnits, unit, &std::pair<std::string_view, double>::first);
  const bool is_in_range = number > 0 && number < 1e15;
  if (known == std::end(kUnits) || !is_in_range)
    throw UsageError(fmt::format("--size takes a number and a unit, such as 700MB or 1.5GB, and not '{}'", text));
  return std::floor(number * known->second);
}

class Quantize : public Command {
 public:
  Quantize() : Command("quantize", "Quantize a model, by rounding or by a method that learns from a text") {
    model_.use = ModelUse::load;
  }

  void declare(Options& options) override {
    model_.declare_name(options);
    options.operand("-o,--output", "PATH", output_, "FILE.lowbit, FILE.gguf, or a new folder for the decoded weights");
    options.text("--size", "SIZE", size_, "Choose the formats that lose the least within this size, such as 700MB");
    options.number("--bits", bits_, {1, 32}, "The same, within so many bits for each weight");
    options.text("--weights", "FORMAT", model_.load.weights, "Format of the layers' weights, or a mix such as Q4_K_M");
    options.text("--head", "FORMAT", model_.load.head,
                 "Format of the embeddings and the output head (default: q8_0, or by the size)");
    model_.declare_tensors(options);
    model_.declare_no_mtp(options);
    model_.declare_tower(options);
    options.text(
        "--method", "NAMES", methods_,
        (Methods::list() + ", or several joined by + (default: rtn; for a size, gptq, or awq+gptq in GGUF)").c_str());
    options.operand(
        "--calibration", "FILE", calibration_file_,
        "Text like that which the model will see; - for standard input (default: a text that the model writes)");
    options.operand("--imatrix", "FILE", importance_file_,
                    "An importance matrix from llama-imatrix, in place of a method");
    options.count("--calibration-tokens", tokens_, {Calibration::kFewestTokens, kMostTokens},
                  "Most tokens of calibration (default: 8192, or 16384 for a size)");
    options.number("--alpha", alpha_, {0, 1},
                   "How much of the activations' range smoothing moves (default: 0.5; awq 0.4)");
    options.count("--rank", rank_, {1, 4096}, "Rank of SVDQuant's branch (default: 32)");
    options.text("--activations", "FORMAT", model_.load.activations,
                 "With nvfp4-calibrated, record the scales for activations");
    options.text("--kv", "FORMAT", model_.context.kv, "With nvfp4-calibrated, record the scales for the KV cache");
    options.count("-t,--threads", model_.threads, {1, kMostThreads}, "Threads (default: one per core)");
    options.count("-c,--ctx-size", model_.context.length, {0, kMostTokens},
                  "Tokens in a window of calibration (default: 512)");
    options.count("-b,--batch-size", model_.context.batch, {1, kMostTokens}, "No effect: a window is computed at once");
    options.text("--isa", "NAME", model_.load.isa, "Instruction set (default: the best; see inspect)");
    options.text("--target", "ISA", target_, "The instruction set to pack FILE.lowbit for (default: as --isa)");
    options.flag("--json", json_, "Print one JSON object");
  }

  std::vector<std::string> common_flags() const override {
    return {"-o",        "--size", "--bits",   "--weights", "--method", "--calibration",
            "--imatrix", "--head", "--target", "--json"};
  }

  void run() override {
    if (output_.empty()) throw UsageError("name the output with -o: FILE.lowbit, FILE.gguf or a new folder");
    if (std::ranges::count(std::array{size_.has_value(), bits_.has_value(), !model_.load.weights.empty()}, true) != 1)
      throw UsageError("give just one of --size, --bits and --weights, as in --size 700MB or --weights iq4_nl");
    if (model_.context.length != 0 && model_.context.length < Calibration::kFewestTokens) {
      throw UsageError(
          fmt::format("-c is the window of calibration, which needs at least {} tokens", Calibration::kFewestTokens));
    }
    refuse_foreign_ending(output_, lower_case(output_).ends_with(".gguf") ? ".gguf" : ".lowbit");
    Recipe recipe = read_recipe();
    const std::optional<Calibration> calibration = read_calibration(recipe);
    const Checkpoint checkpoint = model_.open(Parts::everything, reporter_);
    if (recipe.size && !methods_ && is_encoder(checkpoint)) {
      reporter_.notice("an encoder cannot be calibrated, so its weights are rounded without a text");
      recipe.methods = {};
    }
    ThreadPool pool(static_cast<int>(model_.threads));
    const Stopwatch stopwatch;
    Quantizer quantizer(checkpoint, calibration, pool, reporter_);
    const Quantized result = quantizer.write(recipe, output_);
    reporter_.release();
    print_result(result, recipe, stopwatch.seconds());
  }

 private:
  /// A trellis has channel scales of its own, which do what awq does for GGUF's types.
  const char* usual_methods() const {
    if ((!size_ && !bits_) || !importance_file_.empty()) return "rtn";
    return lower_case(output_).ends_with(".gguf") ? "awq+gptq" : "gptq";
  }

  static bool is_encoder(const Checkpoint& checkpoint) { return read_settings(checkpoint).spec.is_bidirectional; }

  void print_result(const Quantized& result, const Recipe& recipe, double seconds) const {
    Json facts = {{"path", output_},
                  {"weights", result.formats.front().first->name},
                  {"formats", Json::object()},
                  {"head", result.head != nullptr ? Json(result.head->name) : Json()},
                  {"bits_per_weight", std::round(result.bits_per_weight * 1000) / 1000},
                  {"method", recipe.importance ? "imatrix" : recipe.methods.name()},
                  {"calibration_tokens", result.calibration_tokens},
                  {"bytes", result.bytes}};
    if (result.kl) facts["kl"] = std::round(*result.kl * 1e5) / 1e5;
    facts["seconds"] = std::round(seconds * 10) / 10;
    double total = 0;
    for (const auto& [format, weights] : result.formats) {
      facts["formats"][std::string(format->name)] = weights;
      total += static_cast<double>(weights);
    }
    if (json_) return print_json(facts);
    facts.erase("formats");
    const auto with_share = [&](const auto& used) {
      return fmt::format("{} ({:.0f}%)", used.first->name, 100 * static_cast<double>(used.second) / total);
    };
    if (result.formats.size() > 1) facts["weights"] = list_names(result.formats, with_share);
    print_facts(facts);
  }

  Recipe read_recipe() {
    Recipe recipe{.formats = model_.load,
                  .methods = Methods::named(methods_.value_or(usual_methods())),
                  .alpha = alpha_,
                  .target = target_};
    if (size_ || bits_) recipe.size = {size_ ? parse_size(*size_) : *bits_, bits_.has_value()};
    if (recipe.size && recipe.methods.svdquant)
      throw UsageError("svdquant's branch would not fit the size; use --weights");
    if (!importance_file_.empty()) {
      if (recipe.methods.need_calibration()) throw UsageError("--imatrix takes the place of a --method; give only one");
      if (is_same_file(importance_file_, output_))
        fail("{} is the importance matrix, and writing would destroy it; name another output", output_);
      recipe.importance = std::make_shared<const ImportanceMatrix>(importance_file_);
    }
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
    if (!recipe.methods.need_calibration() && !recipe.records_scales && !recipe.size) {
      if (!calibration_file_.empty()) {
        if (!methods_) throw UsageError("--calibration needs a --method that uses it, such as gptq");
        reporter_.notice("rounding to nearest does not use the calibration text; --method gptq would");
      }
      return std::nullopt;
    }
    Calibration calibration{{},
                            name_of_input(calibration_file_),
                            tokens_.value_or(recipe.size ? kTokensForSize : Calibration().tokens),
                            model_.context.length};
    if (!calibration_file_.empty()) calibration.text = read_text_argument(calibration_file_);
    return calibration;
  }

  ModelFlags model_;
  WorkReporter reporter_;
  std::string output_;
  std::string target_;
  std::optional<std::string> methods_;
  std::string calibration_file_;
  std::string importance_file_;
  std::optional<std::string> size_;
  std::optional<double> bits_;
  std::optional<size_t> tokens_;
  std::optional<double> alpha_;
  std::optional<size_t> rank_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> quantize_command() {
  return std::make_unique<Quantize>();
}

}  // namespace lowbit
