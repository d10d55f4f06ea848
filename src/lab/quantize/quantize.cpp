#include "lab/quantize/quantize.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include <fmt/ranges.h>

#include "base/checksum.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/names.h"
#include "io/checkpoint_fingerprint.h"
#include "io/printable.h"
#include "lab/quantize/allocation.h"
#include "lab/quantize/block_quantizer.h"
#include "lab/quantize/calibration_text.h"
#include "lab/quantize/destination.h"
#include "lab/quantize/held_out_divergence.h"
#include "lab/quantize/own_text.h"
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

Quantized describe(const ModelReader& reader) {
  Quantized result{.head = reader.plan().head() != nullptr ? reader.plan().head()->format : nullptr};
  double weights = 0;
  for (const PlannedMatrix& matrix : reader.plan().matrices) {
    if (!reader.plan().is_in_layer(matrix)) continue;
    auto known = std::ranges::find(result.formats, matrix.format, &std::pair<const Format*, size_t>::first);
    if (known == result.formats.end()) known = result.formats.emplace(known, matrix.format, 0);
    known->second += matrix.rows.count * matrix.rows.inputs();
    weights += static_cast<double>(matrix.rows.count * matrix.rows.inputs());
    result.bits_per_weight +=
        8 * static_cast<double>(matrix.rows.count * matrix.format->bytes_for(matrix.rows.inputs()));
  }
  result.bits_per_weight /= weights;
  std::ranges::sort(result.formats, std::greater(),
                    [](const auto& used) { return std::pair(used.second, used.first->name); });
  return result;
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
  /// A hash of all that the work depends on.
  uint64_t journal_key(const ModelPlan& plan, const Recipe& recipe) const {
    std::string settings = fmt::format("{} {} {} {} {}", checkpoint_fingerprint(checkpoint), recipe.methods.name(),
                                       recipe.alpha.value_or(-1), calibration.tokens, calibration.context);
    for (const PlannedMatrix& matrix : plan.matrices) settings += matrix.format->name;
    return Checksum().add(std::as_bytes(std::span(settings))).add(std::as_bytes(std::span(text))).value();
  }

  void write_text(const ModelReader& reader, size_t count, const Destination& destination, Journal& journal) {
    require_room_to_calibrate(reader.plan(), count);
    if (const auto bytes = journal.replay()) {
      text.resize(bytes->size() / sizeof(Token));
      std::memcpy(text.data(), bytes->data(), text.size() * sizeof(Token));
      return;
    }
    text = write_own_text(checkpoint, count, destination.workplace(), reader.compute(), reporter);
    journal.record(std::as_bytes(std::span(text)));
  }

  /// Fills `tokens`, and returns the windows that it holds out for a size target.
  Windows choose_tokens(const ModelReader& reader, const Recipe& recipe, const Destination& destination,
                        Journal& journal) {
    const size_t wanted = recipe.calibrates() ? calibration.tokens : 0;
    if (text.empty()) write_text(reader, recipe.size ? wanted + kHeldOutTokens : wanted, destination, journal);
    check_tokenizer_fits(std::ranges::max(text), reader.plan().spec.vocabulary);
    const Tokenizer tokenizer(checkpoint);
    std::vector<Token> rest = text;
    Windows held_out = recipe.size ? hold_out(tokenizer, calibration, rest) : Windows();
    if (recipe.calibrates()) tokens = sample_calibration(tokenizer, calibration, rest);
    return held_out;
  }

  void check_calibration(const ModelPlan& plan, const Recipe& recipe) const {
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
          fmt::format("{} tokens of calibration are few for this model; gptq does better with at least {:.0f}",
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

  void revise(const ModelReader& reader, const Recipe& recipe, Revision& revision, Journal& journal) {
    if (ranges.inputs.empty() && (recipe.methods.smooth() || recipe.records_scales))
      ranges = measure_ranges(reader, tokens, reporter);
    BlockQuantizer quantizer(reader, recipe, tokens, ranges, revision, journal);
    for_each_block(reader, "quantizing", reporter, [&](FloatBlock& block) { quantizer.quantize(block); });
    quantizer.finish(reporter);
  }

  const Checkpoint& checkpoint;
  ThreadPool& pool;
  Reporter& reporter;
  Calibration calibration;
  std::vector<Token> text{};  ///< All of it. The model writes its own when a recipe first needs that.
  CalibrationTokens tokens{};
  ActivationRanges ranges{};  ///< Measured when a recipe first needs them.
};

Quantizer::Quantizer(const Checkpoint& checkpoint, const std::optional<Calibration>& calibration, ThreadPool& pool,
                     Reporter& reporter)
    : state_(std::make_unique<State>(State{checkpoint, pool, reporter, calibration.value_or(Calibration())})) {
  if (state_->calibration.text) state_->text = tokenize_calibration(Tokenizer(checkpoint), state_->calibration);
}

Quantizer::~Quantizer() = default;

Quantized Quantizer::write(const Recipe& recipe, const std::filesystem::path& output) {
  const StandardFloatMode mode;
  State& state = *state_;
  const LoadOptions formats{.weights = recipe.size ? "keep" : recipe.formats.weights,
                            .head = recipe.formats.head,
                            .tensors = recipe.formats.tensors,
                            .omits_prediction_layer = recipe.formats.omits_prediction_layer};
  ModelPlan plan = plan_model(state.checkpoint, formats, state.pool, state.reporter);
  const ComputeContext compute(isa_named(recipe.formats.isa), state.pool);
  const ModelReader reader(state.checkpoint, plan, compute);
  const bool has_work = recipe.calibrates() || recipe.importance;
  if (recipe.calibrates() && plan.spec.is_bidirectional)
    fail("calibration needs a causal model, and this one is an encoder; use --method rtn");
  if (recipe.calibrates() && plan.spec.pools() && state.text.empty())
    fail("an embedder cannot write its own calibration text; name one with --calibration");
  // Smoothing would leave the source's own scales wrong.
  Recipe complete = recipe;
  complete.records_scales |= recipe.methods.smooth() && has_recorded_scales(plan);
  const Destination destination(output, state.checkpoint, plan, complete);
  if (recipe.size) allocate_formats(complete, destination, state.pool, plan);
  reader.check_finite(has_work);
  if (destination.is_folder()) {
    state.reporter.notice(fmt::format(
        "writing {} as a folder of the weights decoded to f32; a name that ends in .lowbit or .gguf keeps them small",
        output.string()));
  }

  const bool measures = recipe.size && !plan.spec.pools();
  const bool resumes = recipe.size && recipe.methods.gptq;
  Journal journal =
      resumes ? Journal(output.string() + ".resume", state.journal_key(plan, complete), state.reporter) : Journal();
  const Windows held_out =
      recipe.calibrates() || measures ? state.choose_tokens(reader, recipe, destination, journal) : Windows();
  if (recipe.calibrates()) state.check_calibration(plan, recipe);

  Quantized result = describe(reader);
  result.calibration_tokens = recipe.calibrates() ? state.tokens.ids.size() : 0;
  if (has_work) {
    if (recipe.methods.need_calibration()) state.announce_frozen(plan);
    Revision revision(reader, destination.workplace());
    state.revise(reader, complete, revision, journal);
    result.bytes = destination.write(revision.finish(), compute, state.reporter);
  } else {
    result.bytes = destination.write(plan, compute, state.reporter);
  }
  journal.finish();
  try {
    if (measures)
      result.kl =
          measure_divergence(state.checkpoint, output, held_out, destination.workplace(), compute, state.reporter);
  } catch (const Error& error) {
    state.reporter.notice(
        fmt::format("{} is complete, but its KL could not be measured: {}", output.string(), error.what()));
  }
  return result;
}

}  // namespace lowbit
