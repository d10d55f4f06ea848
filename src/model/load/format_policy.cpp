#include "model/load/format_policy.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/error.h"
#include "base/names.h"
#include "base/nearest_name.h"
#include "base/option_names.h"
#include "base/wildcards.h"
#include "formats/catalog.h"
#include "model/load/ternary_policy.h"

namespace lowbit {
namespace {

const Format* format_or_keep(const std::string& name) {
  return lower_case(name) == "keep" ? nullptr : &weight_format_named(name);
}

/// As `format_or_keep`, but a refusal lists the presets too.
const Format* layers_format(const std::string& name) {
  const auto is_named = [&](const Format* format) { return format->name == lower_case(name); };
  if (lower_case(name) == "keep" || find_format(name) != nullptr || std::ranges::any_of(readable_formats(), is_named))
    return format_or_keep(name);
  std::vector<std::string_view> names;
  for (const Format* format : writable_formats()) names.push_back(format->name);
  for (const Preset& preset : all_presets()) names.push_back(preset.name);
  const std::string choices = list_names(names);
  names.emplace_back("keep");
  fail("unknown number format '{}'{}; use one of: {}", name, did_you_mean(name, names), choices);
}

InputFormat input_named(const std::string& name) {
  if (name.empty() || lower_case(name) == "auto") return Activations::grouped;
  const Format* format = find_format(name);
  if (format == &formats::kF32) return Activations::f32;
  if (format == &formats::kInt8) return Activations::int8;
  if (format == &formats::kInt4) return Activations::int4;
  // No scale found at run time may span tokens.
  if (format == &formats::kNvFp4) return Rounding{&formats::kNvFp4Token};
  if (format != nullptr && format->suits_activations()) return Rounding{format};

  std::vector<const Format*> usable(writable_formats().begin(), writable_formats().end());
  std::erase_if(usable, [](const Format* other) { return !other->suits_activations(); });
  fail("activations cannot be '{}'{}; choose auto (8 bits, in the weights' groups) or one of {}", name,
       did_you_mean(name, usable, &Format::name), list_names(usable, &Format::name));
}

const Format* screen_named(const std::string& name) {
  if (name.empty()) return nullptr;
  const Format& format = format_named(name);
  if (format.holds_trits())
    fail("a head rounded to {} is noise, so it cannot screen; use --screen-head q4_0", format.name);
  return &format;
}

/// GGUF's name for the head is also the end of every `attn_output`, and layer 1 is the start of layer 10.
std::string wildcards_for(const std::string& pattern) {
  if (pattern == "output" || pattern == "output.weight") return "output.weight";
  const bool ends_in_number = !pattern.empty() && pattern.back() >= '0' && pattern.back() <= '9';
  return '*' + pattern + (ends_in_number ? "[!0-9]*" : "*");
}

}  // namespace

const Format& weight_format_named(std::string_view name) {
  const Format& format = format_named(name);
  return &format == &formats::kI2_S ? formats::kTernary : format;
}

bool rounds_activations_by_default(const Model& model, const LoadOptions& options) {
  const auto takes_int8 = [](const TensorReport& tensor) { return tensor.activations.starts_with("int8"); };
  return options.activations.empty() && std::ranges::any_of(model.tensors(), takes_int8);
}

FormatPolicy::FormatPolicy(const LoadOptions& options, bool is_float_folder, size_t layer_count)
    : preset_(find_preset(options.weights)),
      layer_count_(layer_count),
      names_head_(!options.head.empty()),
      is_float_folder_(is_float_folder),
      input_(input_named(options.activations)),
      named_ternary_(ternary_encoding_named(options.ternary_kernel)),
      screen_(screen_named(options.screen_head)) {
  if (!options.weights.empty()) {
    layers_ = {preset_ != nullptr ? preset_->usual : layers_format(options.weights), false};
  } else if (is_float_folder) {
    layers_.format = &formats::kQ8_0;
  }
  if (!options.head.empty()) {
    head_ = {format_or_keep(options.head), false};
  } else if (preset_ != nullptr) {
    head_.format = &formats::kQ6_K;
  } else if (layers_.format != nullptr && !layers_.format->holds_trits()) {
    head_.format = layers_.format->is_float() ? layers_.format : &formats::kQ8_0;
  }
  for (const auto& [pattern, format] : options.tensors) overrides_.push_back({pattern, format_or_keep(format)});
}

const Format& FormatPolicy::choose(const SourceRows& rows, Role role, const Names& names, size_t head_size) {
  if (role == Role::router && is_float_folder_) return formats::kF32;
  if (role == Role::branch || role == Role::router) return rows.format();
  const Format& format = convert(rows, role, wish_for(role, names), head_size);
  if (role == Role::layer && named_ternary_ != nullptr && named_ternary_ != &encodings::kTritCodes &&
      &encoding_for(format) != named_ternary_) {
    notices_.insert(
        "--ternary-kernel applies only to ternary weights with one scale per row, on int8 or int4 activations");
  }
  return format;
}

const Encoding& FormatPolicy::encoding_for(const Format& format) const {
  // Only the default encoding has kernels for f32, and for activations that are rounded through a format.
  const bool is_quantized_by_kernel = input_.rounding.format == nullptr && input_.activations != Activations::f32;
  if (!format.is_ternary() || !is_quantized_by_kernel) return *format.encoding;
  if (ternary_encoding_ == nullptr) ternary_encoding_ = &choose_ternary_();
  return *ternary_encoding_;
}

InputFormat FormatPolicy::input_for(Role role, std::optional<float> calibrated) const {
  if (role == Role::branch || role == Role::router || input_ == Activations::f32) return Activations::f32;
  const Format* format = input_.rounding.format;
  // The head's activations stay as fine as its weights allow, and no coarser than the layers'.
  if (role == Role::head || role == Role::prediction)
    return format != nullptr && format->is_float() ? Activations::f32 : Activations::grouped;
  if (format == nullptr || !format->needs_calibration()) return input_;
  if (!calibrated) {
    fail(
        "{} activations need scales that this model lacks; record them with lowbit quantize --calibration, or use "
        "nvfp4-token",
        format->name);
  }
  return Rounding{format, calibrated};
}

bool FormatPolicy::Override::fits(const Names& names) const {
  const std::string wildcards = wildcards_for(pattern);
  return std::ranges::any_of(names, [&](const std::string& name) { return matches_wildcards(wildcards, name); });
}

bool FormatPolicy::has_open_format(Role role, const Names& names) const {
  if (role == Role::branch || role == Role::router || (role == Role::head && names_head_)) return false;
  return std::ranges::none_of(overrides_, [&](const Override& chosen) { return chosen.fits(names); });
}

FormatPolicy::Wish FormatPolicy::wish_for(Role role, const Names& names) {
  Wish wish = role == Role::head ? head_ : layers_;
  if (preset_ != nullptr && role != Role::head) {
    // The matrices that are stacked in one tensor all take the finest of their formats.
    for (const std::string& name : names) {
      const Format& format = preset_->format_for(name, layer_count_);
      if (format.block_bytes > wish.format->block_bytes) wish.format = &format;
    }
  } else if (preset_ != nullptr && !names_head_ && std::ranges::count(names, "output.weight") == 0) {
    wish.format = preset_->usual;  // A table that is only looked up.
  }
  if (role == Role::prediction && wish.format != nullptr && wish.format->holds_trits()) wish = {};
  for (Override& chosen : overrides_) {
    if (!chosen.fits(names)) continue;
    chosen.matched = true;
    wish = {chosen.format, false};
  }
  return wish;
}

const Format& FormatPolicy::convert(const SourceRows& rows, Role role, Wish wish, size_t head_size) {
  const Format& source = rows.format();
  const auto [wanted, by_default] = wish;
  // Nobody asked for this matrix to be quantized a second time.
  if (wanted == nullptr || (by_default && !source.is_float() && !wanted->is_float())) return source;
  // Every format of trits lowers to the same rows. Whether other weights are trits, packing will find out.
  if (wanted->holds_trits()) {
    return source.is_ternary() || rows.inputs() % wanted->block_values != 0 ? formats::kTernary : *wanted;
  }

  const Format& chosen = fitting(*wanted, rows, &source == wanted ? 0 : head_size);
  if (&chosen == &source || chosen.is_float()) return chosen;
  if (!source.is_float()) {
    notices_.insert("quantizing weights that were quantized already; the float checkpoint would give better ones");
  } else if (role == Role::layer && by_default) {
    lossy_default_ = {fmt::format("the {} weights", source.name), std::string(chosen.name),
                      option_setting("weights", "keep")};
  }
  return chosen;
}

const Format& FormatPolicy::fitting(const Format& wanted, const SourceRows& rows, size_t head_size) {
  const size_t inputs = head_size != 0 && wanted.gguf_type ? head_size : rows.inputs();
  const Format* format = &wanted;
  while (format != nullptr && !format->fits(inputs)) format = format->fallback;
  if (format == nullptr) format = &rows.format();
  if (format != &wanted) {
    notices_.insert(fmt::format("{} of {} weights are not whole blocks of {}, so they run as {}",
                                inputs == rows.inputs() ? "rows" : "heads", inputs, wanted.name, format->name));
  }
  return *format;
}

void FormatPolicy::finish(Reporter& reporter) const {
  for (const Override& chosen : overrides_) {
    if (!chosen.matched) fail("no matrix has '{}' in its name; lowbit inspect lists them", chosen.pattern);
  }
  for (const std::string& notice : notices_) reporter.notice(notice);
  if (lossy_default_) reporter.lossy_defaults({&*lossy_default_, 1});
}

}  // namespace lowbit
