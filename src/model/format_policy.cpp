#include "model/format_policy.h"

#include <fmt/core.h>

#include "base/names.h"
#include "formats/catalog.h"

namespace lowbit {
namespace {

const Format* format_or_keep(const std::string& name) {
  return lower_case(name) == "keep" ? nullptr : &format_named(name);
}

bool is_under_eight_bits(const Format& format) {
  return format.block_bytes < format.block_values;
}

}  // namespace

FormatPolicy::FormatPolicy(const LoadOptions& options, Container container)
    : layers_by_default_(options.weights.empty()), head_by_default_(options.head.empty()) {
  if (!layers_by_default_) {
    layers_ = format_or_keep(options.weights);
  } else if (container == Container::hugging_face) {
    layers_ = &formats::kQ8_0;
  }
  if (!head_by_default_) {
    head_ = format_or_keep(options.head);
  } else if (layers_ != nullptr) {
    head_ = is_under_eight_bits(*layers_) ? &formats::kQ8_0 : layers_;
  }
}

const Format& FormatPolicy::choose(const Tensor& matrix, Role role) {
  const Format& source = *matrix.format;
  const Format* wanted = role == Role::head ? head_ : layers_;
  const bool by_default = role == Role::head ? head_by_default_ : layers_by_default_;
  // Nobody asked for this matrix to be quantized a second time.
  if (wanted == nullptr || (by_default && !source.is_float() && !wanted->is_float())) return source;

  const Format& chosen = fitting(*wanted, matrix);
  if (&chosen == &source || chosen.is_float()) return chosen;
  if (!source.is_float()) {
    notices_.insert("quantizing weights that were quantized already; the float checkpoint would give better ones");
  } else if (role == Role::layer && by_default) {
    notices_.insert(fmt::format("quantizing the {} weights to {}, which is lossy; --weights keep leaves them exact",
                                source.name, chosen.name));
  }
  return chosen;
}

const Format& FormatPolicy::fitting(const Format& wanted, const Tensor& matrix) {
  const size_t inputs = matrix.shape.back();
  const Format* format = &wanted;
  while (format != nullptr && inputs % format->block_values != 0) format = format->fallback;
  if (format == nullptr) format = matrix.format;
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
