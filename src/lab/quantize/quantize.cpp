#include "lab/quantize/quantize.h"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/names.h"
#include "io/printable.h"
#include "lab/quantize/block_quantizer.h"
#include "lab/quantize/destination.h"
#include "model/check_tokens.h"
#include "model/load/tensor_suffixes.h"

namespace lowbit {
namespace {

struct NamedMethod {
  std::string_view name;
  bool Methods::* chosen;
};

constexpr NamedMethod kMethods[] = {{"smoothquant", &Methods::smoothquant},
                                    {"awq", &Methods::awq},
                                    {"svdquant", &Methods::svdquant},
                                    {"gptq", &Methods::gptq}};

bool has_recorded_scales(const ModelPlan& plan) {
  return std::ranges::any_of(plan.gguf_names, [](const auto& entry) {
    const std::string& name = entry.second;
    return name.ends_with(kInputScaleSuffix) || name.ends_with(kKeyScaleSuffix) || name.ends_with(kValueScaleSuffix);
  });
}

}  // namespace

Methods Methods::named(std::string_view names) {
  Methods methods;
  for (size_t begin = 0; begin <= names.size();) {
    const size_t end = std::min(names.find_first_of("+,", begin), names.size());
    const std::string name = lower_case(names.substr(begin, end - begin));
    if (const auto* known = std::ranges::find(kMethods, name, &NamedMethod::name); known != std::end(kMethods)) {
      methods.*known->chosen = true;
    } else if (name != "rtn") {
      fail("there is no method '{}'; choose among {}, or join several with +", printable(name), list());
    }
    begin = end + 1;
  }
  if (methods.smoothquant && methods.awq) fail("smoothquant and awq are two rules for the same scales; choose one");
  return methods;
}

std::string Methods::list(bool (Methods::*property)() const) {
  std::vector<std::string_view> names;
  if (property == nullptr) names.emplace_back("rtn");
  for (const NamedMethod& method : kMethods) {
    if (property == nullptr || (named(method.name).*property)()) names.push_back(method.name);
  }
  return list_names(names);
}

std::string Methods::name() const {
  std::vector<std::string_view> names;
  for (const NamedMethod& method : kMethods) {
    if (this->*method.chosen) names.push_back(method.name);
  }
  return names.empty() ? "rtn" : fmt::format("{}", fmt::join(names, "+"));
}

struct Quantizer::State {
  void check_calibration(const ModelPlan& plan, const Recipe& recipe) const {
    if (plan.spec.is_bidirectional)
      fail("calibration needs a causal model, and this one is an encoder; use --method rtn");
    if (tokens.ids.empty()) {
      fail("{} needs a text to calibrate on; name one with --calibration",
           recipe.methods.need_calibration() ? recipe.methods.name() : "nvfp4-calibrated");
    }
    check_tokenizer_fits(std::ranges::max(tokens.ids), plan.spec.vocabulary);
    if (tokens.context != 0 && tokens.window > plan.spec.trained_context) {
      reporter.notice(
          fmt::format("windows of {} tokens are longer than the {} that the model was trained for; lower -c",
                      tokens.window, plan.spec.trained_context));
    }
    double wanted = 0;
    for (const Projections& each : plan.stack->table.projections) {
      wanted = std::max(wanted, static_cast<double>(each.inputs()) / each.row_share);
    }
    if (recipe.methods.gptq && static_cast<double>(tokens.ids.size()) < wanted) {
      reporter.notice(
          fmt::format("{} tokens of calibration are fewer than the {:.0f} that give each matrix a token per input; "
                      "gptq does better with more",
                      tokens.ids.size(), wanted));
    }
  }

  void announce_frozen(const ModelPlan& plan) const {
    for (const PlannedMatrix& matrix : plan.matrices) {
      if (!is_frozen(matrix) || !plan.is_in_layer(matrix)) continue;
      reporter.notice(
          fmt::format("weights that are {} already stay as they are, whatever the method", matrix.format->name));
      return;
    }
  }

  void revise(const ModelReader& reader, const Recipe& recipe, Revision& revision) {
    if (ranges.inputs.empty() && (recipe.methods.smooth() || recipe.records_scales))
      ranges = measure_ranges(reader, tokens, reporter);
    BlockQuantizer quantizer(reader, recipe, tokens, ranges, revision);
    for_each_block(reader, "quantizing", reporter, [&](FloatBlock& block) { quantizer.quantize(block); });
  }

  const Checkpoint& checkpoint;
  ThreadPool& pool;
  Reporter& reporter;
  CalibrationTokens tokens{};
  ActivationRanges ranges{};  ///< Measured when a recipe first needs them.
};

Quantizer::Quantizer(const Checkpoint& checkpoint, const std::optional<Calibration>& calibration, ThreadPool& pool,
                     Reporter& reporter)
    : state_(std::make_unique<State>(State{checkpoint, pool, reporter})) {
  if (calibration) state_->tokens = tokenize_calibration(checkpoint, *calibration);
}

Quantizer::~Quantizer() = default;

size_t Quantizer::write(const Recipe& recipe, const std::filesystem::path& output) {
  const StandardFloatMode mode;
  State& state = *state_;
  const LoadOptions formats{.weights = recipe.formats.weights,
                            .head = recipe.formats.head,
                            .tensors = recipe.formats.tensors,
                            .omits_prediction_layer = recipe.formats.omits_prediction_layer};
  const ModelPlan plan = plan_model(state.checkpoint, formats, state.pool, state.reporter);
  const ComputeContext compute(isa_named(recipe.formats.isa), state.pool);
  const ModelReader reader(state.checkpoint, plan, compute);
  const bool has_work = recipe.methods.need_calibration() || recipe.records_scales;
  if (has_work) state.check_calibration(plan, recipe);
  // Smoothing would leave the source's own scales wrong.
  Recipe complete = recipe;
  complete.records_scales |= recipe.methods.smooth() && has_recorded_scales(plan);
  const Destination destination(output, state.checkpoint, plan, complete);
  reader.check_finite(has_work);
  if (destination.is_folder()) {
    state.reporter.notice(fmt::format(
        "writing {} as a folder of the weights decoded to f32; a name that ends in .lowbit or .gguf keeps them small",
        output.native()));
  }
  if (!has_work) return destination.write(plan, compute, state.reporter);

  if (recipe.methods.need_calibration()) state.announce_frozen(plan);
  Revision revision(reader, destination.workplace());
  state.revise(reader, complete, revision);
  return destination.write(revision.finish(), compute, state.reporter);
}

size_t Quantizer::calibration_tokens() const {
  return state_->tokens.ids.size();
}

}  // namespace lowbit
