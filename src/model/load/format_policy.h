#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/reporter.h"
#include "io/checkpoint.h"
#include "model/load/packing.h"
#include "model/load/presets.h"
#include "model/model.h"
#include "ops/linear.h"

namespace lowbit {

/// As `format_named`, but I2_S gives our own ternary rows, from which it differs only in how a file stores it.
const Format& weight_format_named(std::string_view name);

/// Whether a model that was loaded with these options rounds activations to int8, though they name no format for them.
bool rounds_activations_by_default(const Model& model, const LoadOptions& options);

/// Decides the number formats that each matrix runs in, and tells the user of what they did not ask for.
class FormatPolicy {
 public:
  /// The factors of a low-rank branch are always kept, and a router's floats become f32. Both meet f32. The prediction
  /// layer takes the layers' format unless that is ternary, and the head's activations, since it is never calibrated.
  enum class Role { layer, head, branch, router, prediction };

  /// All that a matrix goes by, in either container.
  using Names = std::vector<std::string>;

  /// Only a folder of float weights is quantized without being asked.
  FormatPolicy(const LoadOptions& options, bool is_float_folder, size_t layer_count = 0);

  /// `choose` is called once, if the options name no ternary kernel and a matrix needs one.
  void leave_ternary_kernel_to(std::function<const Encoding&()> choose) { choose_ternary_ = std::move(choose); }

  /// Unless `head_size` is 0, a conversion to GGUF moves heads of that many columns, so no block may span two.
  const Format& choose(const SourceRows& rows, Role role, const Names& names, size_t head_size);
  /// Whether the options leave this matrix's format to `weights`, so that a size target may choose it.
  bool has_open_format(Role role, const Names& names) const;
  const Encoding& encoding_for(const Format& format) const;
  /// `calibrated` is the scale that the checkpoint has for this matrix's input.
  InputFormat input_for(Role role, std::optional<float> calibrated) const;
  /// The format of the head's coarse copy; null for none.
  const Format* screen() const { return screen_; }
  /// Once every matrix has its format.
  void finish(Reporter& reporter) const;

 private:
  /// A null format keeps a matrix as it is.
  struct Wish {
    const Format* format = nullptr;
    bool by_default = true;
  };

  struct Override {
    std::string pattern;
    const Format* format;
    bool matched = false;

    bool fits(const Names& names) const;
  };

  Wish wish_for(Role role, const Names& names);
  const Format& convert(const SourceRows& rows, Role role, Wish wish, size_t head_size);
  const Format& fitting(const Format& wanted, const SourceRows& rows, size_t head_size);

  const Preset* preset_;
  size_t layer_count_;
  bool names_head_;
  Wish layers_;
  Wish head_;
  std::vector<Override> overrides_;
  bool is_float_folder_;
  InputFormat input_;
  const Encoding* named_ternary_;  ///< Null for "auto".
  std::function<const Encoding&()> choose_ternary_ = []() -> const Encoding& { return encodings::kTritCodes; };
  mutable const Encoding* ternary_encoding_ = named_ternary_;
  const Format* screen_;
  std::set<std::string> notices_;
  std::optional<LossyDefault> lossy_default_;
};

}  // namespace lowbit
