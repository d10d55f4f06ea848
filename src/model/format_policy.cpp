#include "model/format_policy.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/names.h"
#include "formats/catalog.h"
#include "model/ternary_policy.h"

namespace lowbit {
namespace {

const Format* format_or_keep(const std::string& name) {
  if (lower_case(name) == "keep") return nullptr;
  const Format* format = &format_named(name);
  // I2_S differs from our own ternary rows only in how a file stores it.
  return format == &formats::kI2_S ? &formats::kTernary : format;
}

bool is_under_eight_bits(const Format& format) {
  return format.block_bytes < format.block_values;
}

Activations activations_named(const std::string& name) {
  const std::string lowered = lower_case(name);
  if (lowered.empty() || lowered == "auto") return Activations::grouped;
  if (lowered == "f32") return Activations::f32;
  if (lowered == "int8") return Activations::int8;
  if (lowered == "int4") return Activations::int4;
  fail("activations cannot be '{}'; choose auto (8 bits, in the weights' groups), f32, int8 or int4", name);
}

}  // namespace

FormatPolicy::FormatPolicy(const LoadOptions& options, bool is_float_folder)
    : activations_(activations_named(options.activations)),
      ternary_encoding_(&ternary_encoding(options.ternary_kernel)),
      layers_by_default_(options.weights.empty()),
      head_by_default_(options.head.empty()) {
  if (!layers_by_default_) {
    layers_ = format_or_keep(options.weights);
  } else if (is_float_folder) {
    layers_ = &formats::kQ8_0;
  }
  if (!head_by_default_) {
    head_ = format_or_keep(options.head);
  } else if (layers_ != nullptr && !holds_trits(*layers_)) {
    head_ = is_under_eight_bits(*layers_) ? &formats::kQ8_0 : layers_;
  }
}

const Format& FormatPolicy::choose(const SourceRows& rows, Role role) {
  const Format& format = convert(rows, role);
  if (role == Role::head) return format;
  if (format.is_float() && (activations_ == Activations::int8 || activations_ == Activations::int4)) {
    notices_.insert("float weights meet f32 activations, whatever --activations says; quantize them with --weights");
  }
  if (ternary_encoding_ != &encodings::kTritCodes && &encoding_for(format) != ternary_encoding_) {
    notices_.insert("--ternary-kernel applies only to ternary weights with one scale per row, on integer activations");
  }
  return format;
}

const Encoding& FormatPolicy::encoding_for(const Format& format) const {
  return format.is_ternary() && activations_ != Activations::f32 ? *ternary_encoding_ : *format.encoding;
}

/// The head's activations stay as fine as its weights allow.
Activations FormatPolicy::activations_for(Role role) const {
  return role == Role::head && activations_ != Activations::f32 ? Activations::grouped : activations_;
}

const Format& FormatPolicy::convert(const SourceRows& rows, Role role) {
  const Format& source = rows.format();
  const Format* wanted = role == Role::head ? head_ : layers_;
  const bool by_default = role == Role::head ? head_by_default_ : layers_by_default_;
  // Nobody asked for this matrix to be quantized a second time.
  if (wanted == nullptr || (by_default && !source.is_float() && !wanted->is_float())) return source;
  // Every format of trits lowers to the same rows. Whether other weights are trits, packing will find out.
  if (holds_trits(*wanted)) {
    return source.is_ternary() || rows.inputs() % wanted->block_values != 0 ? formats::kTernary : *wanted;
  }

  const Format& chosen = fitting(*wanted, rows);
  if (&chosen == &source || chosen.is_float()) return chosen;
  if (!source.is_float()) {
    notices_.insert("quantizing weights that were quantized already; the float checkpoint would give better ones");
  } else if (role == Role::layer && by_default) {
    notices_.insert(fmt::format("quantizing the {} weights to {}, which is lossy; --weights keep leaves them exact",
                                source.name, chosen.name));
  }
  return chosen;
}

const Format& FormatPolicy::fitting(const Format& wanted, const SourceRows& rows) {
  const size_t inputs = rows.inputs();
  const Format* format = &wanted;
  while (format != nullptr && inputs % format->block_values != 0) format = format->fallback;
  if (format == nullptr) format = &rows.format();
  if (format != &wanted) {
    notices_.insert(fmt::format("rows of {} weights are not whole blocks of {}, so they run as {}", inputs, wanted.name,
                                format->name));
  }
  return *format;
}

void FormatPolicy::announce(Reporter& reporter) const {
  for (const std::string& notice : notices_) reporter.notice(notice);
}

}  // namespace lowbit
