#include "cli/model_too_large.h"

#include <algorithm>
#include <filesystem>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "model/load/plan.h"
#include "model/load/weight_room.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

/// Rounding on loading has no calibration, so fewer bits than these would ruin a model.
constexpr const char* kSmallerFormats[] = {"q8_0", "q5_0", "iq4_nl"};
/// The rest of the memory is for the KV cache and the activations.
constexpr double kShareForWeights = 0.85;

double planned_bytes(const Checkpoint& checkpoint, const LoadOptions& options) {
  ThreadPool pool(1);
  Reporter silent;
  return static_cast<double>(plan_model(checkpoint, options, pool, silent).matrix_bytes());
}

std::string finest_format_that_fits(const Checkpoint& checkpoint, LoadOptions options) try {
  const double limit = std::min(available_memory(), planned_bytes(checkpoint, options)) * kShareForWeights;
  for (const char* format : kSmallerFormats) {
    options.weights = format;
    if (planned_bytes(checkpoint, options) <= limit) return format;
  }
  return {};
} catch (const Error&) {
  return {};
}

std::string shell_word(const std::string& word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:,=+@";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string::npos) return word;
  // Windows knows only double quotes, and they serve elsewhere too unless a shell would look inside them.
  if (word.find_first_of("\"$`!") == std::string::npos && !word.ends_with('\\')) return '"' + word + '"';
  return '\'' + replace_all(word, "'", R"('\'')") + '\'';
}

/// An API key is left out, since errors end up in logs.
std::string shell_command(const std::vector<std::string>& arguments) {
  std::string command = "lowbit";
  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool has_key = arguments[i] == "--api-key" || arguments[i].starts_with("--api-key=");
    command += ' ' + (has_key ? R"(--api-key "$KEY")" : shell_word(arguments[i]));
    if (arguments[i] == "--api-key") ++i;
  }
  return command;
}

std::string unused_packed_name() {
  std::string name = "model.lowbit";
  for (int number = 2; std::filesystem::exists(name); ++number) name = fmt::format("model-{}.lowbit", number);
  return name;
}

}  // namespace

ModelTooLarge::ModelTooLarge(const OutOfMemory& error, std::string model, const Checkpoint& checkpoint,
                             const LoadOptions& options)
    : OutOfMemory(error),
      model_(std::move(model)),
      given_weights_(checkpoint.packed() == nullptr ? options.weights : "") {
  // Under a limit on addresses, mapped files count too, so neither remedy is sure to work.
  if (purpose() != kWeightsPurpose || os::address_room()) return;
  has_remedy_ = true;
  fitting_weights_ = finest_format_that_fits(checkpoint, options);
}

std::string ModelTooLarge::message_for(std::vector<std::string> arguments) const {
  const auto model = std::ranges::find(arguments, model_);
  if (!has_remedy_ || model == arguments.end()) return what();
  if (!fitting_weights_.empty()) {
    arguments.insert(std::ranges::find(arguments, "--"), {"--weights", fitting_weights_});
    return fmt::format("{}; with fewer bits it fits: {}", shortage(), shell_command(arguments));
  }
  *model = unused_packed_name();
  std::vector<std::string> pack = {"pack", model_, "-o", *model};
  if (!given_weights_.empty()) pack.insert(pack.end(), {"--weights", given_weights_});
  return fmt::format("{}; a smaller model is best, but a packed file runs from the disk, slowly: {} && {}", shortage(),
                     shell_command(pack), shell_command(arguments));
}

}  // namespace lowbit
