#include "lab/quantize/allocation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "base/error.h"
#include "formats/catalog.h"
#include "formats/rounding.h"

namespace lowbit {
namespace {

/// The last two of each are only for rows that the first does not fit.
constexpr const Format* kPackedFormats[] = {&formats::kTrellis2, &formats::kTrellis3, &formats::kTrellis4,
                                            &formats::kTrellis5, &formats::kQ6_K,     &formats::kQ8_0,
                                            &formats::kIQ4_NL,   &formats::kQ5_0};
constexpr const Format* kGgufFormats[] = {&formats::kQ2_K, &formats::kQ3_K,   &formats::kIQ4_XS,
                                          &formats::kQ4_K, &formats::kQ5_K,   &formats::kQ6_K,
                                          &formats::kQ8_0, &formats::kIQ4_NL, &formats::kQ5_0};

/// The KL that a matrix adds for the same relative error in its weights, by the start of its name in GGUF. Only the
/// ratios count. They were measured on SmolLM2-135M, and go by the matrix and not by the weight, so a small matrix gets
/// more bits.
constexpr std::pair<std::string_view, double> kSensitivities[] = {
    {"attn_qkv", 1.4},     {"attn_q", 0.43}, {"attn_k", 0.77}, {"attn_v", 3},
    {"attn_output", 0.87}, {"ffn_gate", 2},  {"ffn_up", 3},    {"ffn_down", 3}};
constexpr double kOtherSensitivity = 2;
/// That of the output head, and of a table that is only looked up, as shares of all the layers'.
constexpr double kHeadShare = 0.3;
constexpr double kTableShare = 0.03;
constexpr double kF16Error = 0x1p-24;
/// A prediction layer only drafts, so its errors change no reply.
constexpr double kDrafterSensitivity = 0.2;

/// What a small tensor adds to a packed file beside its values: entries in the header and the manifest, and
/// padding.
constexpr size_t kTensorEntryBytes = 600;
constexpr size_t kMostPadding = 128;
/// Finishing a packed file may move its first large blob to the next page, and respell names in the manifest.
constexpr size_t kFinishingBytes = 32 << 10;

/// A format's squared error on normal values, as a share of their squares.
double relative_error(const Format& format) {
  constexpr size_t kValues = 16384;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the choice of formats must repeat.
  std::vector<float> values(kValues, -6);
  for (size_t i = 0; i < 12 * kValues; ++i) values[i / 12] += static_cast<float>(random() >> 8) * 0x1p-24F;
  std::vector<float> rounded(kValues);
  Rounding{&format}.round(values.data(), kValues, rounded.data());
  double error = 0;
  for (size_t i = 0; i < kValues; ++i) error += double{values[i] - rounded[i]} * (values[i] - rounded[i]);
  return error / kValues;
}

class Allocator {
 public:
  Allocator(const Destination& destination, ModelPlan& plan, bool counts_file_bytes)
      : destination_(destination), plan_(plan), counts_file_bytes_(counts_file_bytes) {
    for (const Format* format : destination.is_gguf() ? std::span<const Format* const>(kGgufFormats) : kPackedFormats)
      errors_.emplace_back(format, relative_error(*format));
    gather_units();
    for (Unit& unit : units_) list_choices(unit);
  }

  double weights() const {
    return sum_over_units([](const Unit& unit) { return unit.weights; });
  }
  double bytes() const {
    return sum_over_units([](const Unit& unit) { return unit.current().bytes; });
  }

  /// Starts from the smallest formats, and takes the step that saves the most loss for each byte until none fits.
  void spend(double budget) {
    for (Unit& unit : units_) unit.chosen = 0;
    for (double left = budget - bytes();;) {
      Unit* best = nullptr;
      size_t best_choice = 0;
      double best_gain = 0;
      for (Unit& unit : units_) {
        for (size_t choice = unit.chosen + 1; choice < unit.choices.size(); ++choice) {
          const double more = unit.choices[choice].bytes - unit.current().bytes;
          const double gain =
              unit.sensitivity * (unit.current().error - unit.choices[choice].error) / std::max(more, 1.0);
          if (more <= left && gain > best_gain)
            std::tie(best, best_choice, best_gain) = std::tuple(&unit, choice, gain);
        }
      }
      if (best == nullptr) break;
      left -= best->choices[best_choice].bytes - best->current().bytes;
      best->chosen = best_choice;
    }
    for (const Unit& unit : units_) {
      for (PlannedMatrix* matrix : unit.matrices) matrix->format = unit.current().format;
    }
  }

 private:
  struct Choice {
    const Format* format;
    double error;
    double bytes = 0;
  };

  /// Matrices that must have one format: those of a tensor, or all of a layer's experts in one role.
  struct Unit {
    std::vector<PlannedMatrix*> matrices{};
    double weights = 0;
    double sensitivity = 0;
    std::vector<Choice> choices{};  ///< By size.
    size_t chosen = 0;

    const Choice& current() const { return choices[chosen]; }
  };

  template <class Value>
  double sum_over_units(const Value& value_of) const {
    double sum = 0;
    for (const Unit& unit : units_) sum += value_of(unit);
    return sum;
  }

  double sensitivity_in_layer(const PlannedMatrix& matrix) const {
    const std::string& name = plan_.gguf_name_of(matrix);
    const size_t layer = std::stoul(name.substr(name.find('.') + 1));
    const size_t layers = plan_.spec.layers.size();
    if (layer >= layers) return kDrafterSensitivity;
    const std::string_view role = std::string_view(name).substr(name.find('.', name.find('.') + 1) + 1);
    const auto* known =
        std::ranges::find_if(kSensitivities, [&](const auto& entry) { return role.starts_with(entry.first); });
    // This only settles ties between layers: those at the ends come first.
    const double from_middle = (2 * static_cast<double>(layer) + 1) / static_cast<double>(layers) - 1;
    const double by_depth = 1 + 0.1 * from_middle * from_middle;
    return (known != std::end(kSensitivities) ? known->second : kOtherSensitivity) * by_depth /
           static_cast<double>(matrix.is_expert ? plan_.spec.experts.count : 1);
  }

  void gather_units() {
    double of_layers = 0;
    for (const PlannedMatrix& matrix : plan_.matrices)
      of_layers += plan_.is_in_layer(matrix) ? sensitivity_in_layer(matrix) : 0;
    const PlannedMatrix* head = plan_.head();
    std::map<const Tensor*, size_t> by_tensor;
    std::map<std::string_view, size_t> by_name;
    for (PlannedMatrix& matrix : plan_.matrices) {
      if (!matrix.has_open_format) continue;
      const size_t named = by_name.try_emplace(plan_.gguf_name_of(matrix), units_.size()).first->second;
      const size_t index = by_name[plan_.gguf_name_of(matrix)] =
          by_tensor.try_emplace(matrix.rows.tensor, named).first->second;
      Unit& unit = index < units_.size() ? units_[index] : units_.emplace_back();
      unit.matrices.push_back(&matrix);
      unit.weights += static_cast<double>(matrix.rows.count * matrix.rows.inputs());
      unit.sensitivity += plan_.is_in_layer(matrix) ? sensitivity_in_layer(matrix)
                                                    : of_layers * (&matrix == head ? kHeadShare : kTableShare);
    }
  }

  void list_choices(Unit& unit) const {
    const PlannedMatrix& first = *unit.matrices.front();
    const size_t inputs = first.rows.inputs();
    // GGUF moves whole heads of some columns.
    const size_t span =
        destination_.is_gguf() && first.column_tiling.groups != 0 ? first.column_tiling.head_size : inputs;
    const Format& source = first.rows.format();
    if (source.holds_trits()) fail("this model's weights have 2 bits or fewer already; use lowbit pack");
    if (source.gguf_type || !destination_.is_gguf()) unit.choices.push_back({&source, 0});
    for (const auto& [format, error] : errors_) {
      const bool is_fallback = format == &formats::kIQ4_NL || format == &formats::kQ5_0;
      if (is_fallback && errors_.front().first->fits(span)) continue;
      if (format != &source && format->fits(span)) unit.choices.push_back({format, error});
    }
    // These take rows of any length.
    if (&source == &formats::kF32 || unit.choices.empty()) unit.choices.push_back({&formats::kF16, kF16Error});
    if (!destination_.is_gguf() && !formats::kQ8_0.fits(inputs))
      unit.choices.push_back({&formats::kInt8By32, relative_error(formats::kInt8By32)});
    for (Choice& choice : unit.choices) {
      for (const PlannedMatrix* matrix : unit.matrices)
        choice.bytes += static_cast<double>(counts_file_bytes_ ? destination_.size_of(matrix->rows, *choice.format)
                                                               : matrix->rows.count * choice.format->bytes_for(inputs));
      if (choice.format->is_trellis() && !first.is_expert)
        choice.bytes += static_cast<double>(2 * inputs + (counts_file_bytes_ ? kTensorEntryBytes : 0));
    }
    std::ranges::sort(unit.choices, {}, [](const Choice& choice) { return std::pair(choice.bytes, choice.error); });
  }

  const Destination& destination_;
  ModelPlan& plan_;
  const bool counts_file_bytes_;
  std::vector<std::pair<const Format*, double>> errors_;
  std::vector<Unit> units_;
};

void allocate_bits(double bits, const Destination& destination, ModelPlan& plan) {
  Allocator allocator(destination, plan, false);
  const double least = 8 * allocator.bytes() / allocator.weights();
  if (bits < least)
    fail("this model needs at least --bits {:.2f}{}", std::ceil(least * 100) / 100,
         destination.is_gguf() ? " in GGUF's types; a .lowbit file may be smaller" : "");
  allocator.spend(bits * allocator.weights() / 8);
}

/// The most that calibration adds to the packed file of a plan: channel scales, recorded scales, and norms and biases
/// that become f32.
double bytes_from_calibration(const ModelPlan& plan, const Recipe& recipe) {
  size_t bytes =
      kFinishingBytes + (recipe.records_scales ? 2 * plan.stack->table.caches.size() * kTensorEntryBytes : 0);
  for (const PlannedMatrix& matrix : plan.matrices) {
    if (matrix.rows.first != 0) continue;
    if (matrix.format->is_trellis() && !matrix.is_expert) bytes += 2 * matrix.rows.inputs() + kTensorEntryBytes;
    if (recipe.records_scales) bytes += kTensorEntryBytes;
    if (recipe.methods.smooth() && matrix.bias) bytes += 2 * matrix.bias->tensor->values() + kMostPadding;
  }
  for (const auto& [norm, tensor] : plan.norms)
    bytes += recipe.methods.smooth() ? 2 * tensor->values() + kMostPadding : 0;
  return static_cast<double>(bytes);
}

/// Padding depends on the formats, so a choice that turns out too large is made again with less.
void allocate_bytes(const Recipe& recipe, const Destination& destination, ThreadPool& pool, ModelPlan& plan) {
  const double bytes = recipe.size->amount;
  Allocator allocator(destination, plan, true);
  const auto spare = [&] {
    return bytes - static_cast<double>(destination.size_of(plan, pool)) -
           (destination.is_gguf() ? 0 : bytes_from_calibration(plan, recipe));
  };
  allocator.spend(0);
  double missing = -spare();
  if (missing > 0)
    fail("this model needs at least --size {:.1f}MB{}", std::ceil((bytes + missing) / 1e5) / 10,
         destination.is_gguf() ? " in GGUF's types; a .lowbit file may be smaller" : "");
  do {
    allocator.spend(allocator.bytes() - missing);
    missing = -spare();
  } while (missing > 0);
}

}  // namespace

void allocate_formats(const Recipe& recipe, const Destination& destination, ThreadPool& pool, ModelPlan& plan) {
  if (destination.is_folder())
    fail("a folder of decoded weights has no size to aim for; name a .lowbit or a .gguf file");
  recipe.size->in_bits ? allocate_bits(recipe.size->amount, destination, plan)
                       : allocate_bytes(recipe, destination, pool, plan);
}

}  // namespace lowbit
