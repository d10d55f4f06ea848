#include "quantize/quantize.h"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/float_mode.h"
#include "base/names.h"
#include "io/printable.h"
#include "model/tensor_suffixes.h"
#include "quantize/destination.h"
#include "quantize/layer_quantizer.h"

namespace lowbit {
namespace {

struct NamedMethod {
  std::string_view name;
  bool Methods::* chosen;
};

constexpr NamedMethod kMethods[] = {
    {"smoothquant", &Methods::smoothquant}, {"svdquant", &Methods::svdquant}, {"gptq", &Methods::gptq}};

bool has_recorded_scales(const ModelPlan& plan) {
  return std::ranges::any_of(plan.gguf_names, [](const auto& entry) {
    const std::string& name = entry.second;
    return name.ends_with(kInputScaleSuffix) || name.ends_with(kKeyScaleSuffix) || name.ends_with(kValueScaleSuffix);
  });
}

/// Packing checks the matrices that it converts, but only after all the work.
void check_finite(const ModelReader& reader, bool has_work) {
  for (const Tensor* tensor : reader.plan().tensors) {
    if (tensor->shape.size() == 1 && reader.plan().gguf_names.contains(tensor)) ModelReader::read_vector(*tensor);
  }
  for (const PlannedMatrix& matrix : reader.plan().matrices) {
    if (has_work || matrix.format == &matrix.rows.format()) reader.visit(matrix.rows, [](size_t, const float*) {});
  }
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
      fail("there is no method '{}'; choose among rtn, {}, or join several with +", printable(name),
           list_names(kMethods, &NamedMethod::name));
    }
    begin = end + 1;
  }
  return methods;
}

std::string Methods::name() const {
  std::vector<std::string_view> names;
  for (const NamedMethod& method : kMethods) {
    if (this->*method.chosen) names.push_back(method.name);
  }
  return names.empty() ? "rtn" : fmt::format("{}", fmt::join(names, "+"));
}

struct Quantizer::State {
  void check_tokens(const ModelPlan& plan, const Recipe& recipe) const {
    if (tokens.empty()) {
      fail("{} needs a text to calibrate on; name one with --calibration",
           recipe.methods.need_calibration() ? recipe.methods.name() : "nvfp4-calibrated");
    }
    if (const Token last = std::ranges::max(tokens); static_cast<size_t>(last) >= plan.spec.vocabulary) {
      fail("token {} is outside the model's vocabulary of {}; the tokenizer does not belong to these weights", last,
           plan.spec.vocabulary);
    }
    if (recipe.methods.gptq && tokens.size() < plan.spec.ffn_width) {
      reporter.notice(fmt::format("{} tokens of calibration are fewer than the {} inputs of a projection; gptq does better with more",
                                  tokens.size(), plan.spec.ffn_width));
    }
  }

  void announce_frozen(const ModelPlan& plan) const {
    for (const PlannedMatrix& matrix : plan.matrices) {
      if (!is_frozen(matrix) || !plan.gguf_names.at(matrix.rows.tensor).starts_with("blk.")) continue;
      reporter.notice(fmt::format("weights that are {} already stay as they are, whatever the method", matrix.format->name));
      return;
    }
  }

  void revise(const ModelReader& reader, const Recipe& recipe, Revision& revision) {
    const size_t layers = reader.plan().spec.layers.size();
    if (ranges.empty() && (recipe.methods.smooth() || recipe.records_scales)) {
      ranges = measure_ranges(reader, tokens, pool, reporter);
    }
    reporter.progress("quantizing", 0, layers);
    LayerQuantizer quantizer(reader, recipe, tokens, revision, pool);
    for (size_t index = 0; index < layers; ++index) {
      quantizer.quantize(index, ranges.empty() ? LayerRanges{} : ranges[index]);
      reporter.progress("quantizing", index + 1, layers);
    }
  }

  const Checkpoint& checkpoint;
  ThreadPool& pool;
  Reporter& reporter;
  std::vector<Token> tokens{};
  std::vector<LayerRanges> ranges{};  ///< Measured when a recipe first needs them.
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
  const LoadOptions formats{.weights = recipe.formats.weights, .head = recipe.formats.head, .tensors = recipe.formats.tensors};
  const ModelPlan plan = plan_model(state.checkpoint, formats, state.pool, state.reporter);
  const ModelReader reader(state.checkpoint, plan, state.pool);
  const bool has_work = recipe.methods.need_calibration() || recipe.records_scales;
  if (has_work) state.check_tokens(plan, recipe);
  const Destination destination(output, state.checkpoint, plan, recipe);
  check_finite(reader, has_work);
  if (!has_work) return destination.write(plan, state.pool, state.reporter);

  if (recipe.methods.need_calibration()) state.announce_frozen(plan);
  // Smoothing would leave the source's own scales wrong.
  Recipe complete = recipe;
  complete.records_scales |= recipe.methods.smooth() && has_recorded_scales(plan);
  Revision revision(reader, destination.scratch() / "tensors", state.pool);
  state.revise(reader, complete, revision);
  return destination.write(revision.finish(), state.pool, state.reporter);
}

size_t Quantizer::calibration_tokens() const {
  return state_->tokens.size();
}

}  // namespace lowbit
