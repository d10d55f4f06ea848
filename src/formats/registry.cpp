#include <string>

#include "base/error.h"
#include "base/names.h"
#include "formats/catalog.h"

namespace lowbit {
namespace {

// clang-format off
constexpr const Format* kFormats[] = {
    &formats::kF32,
    &formats::kF16,
    &formats::kBF16,
    &formats::kQ8_0,
    &formats::kQ4_0,
    &formats::kQ4_1,
    &formats::kQ5_0,
    &formats::kQ5_1,
    &formats::kQ2_K,
    &formats::kQ3_K,
    &formats::kQ4_K,
    &formats::kQ5_K,
    &formats::kQ6_K,
    &formats::kIQ4_NL,
    &formats::kIQ4_XS,
    &formats::kTQ1_0,
    &formats::kTQ2_0,
    &formats::kQ1_0,
    &formats::kQ2_0,
    &formats::kQ2_0By128,
    &formats::kI2_S,
    &formats::kTernary,
};
// clang-format on

}  // namespace

std::span<const Format* const> all_formats() {
  return kFormats;
}

const Format& format_named(std::string_view name) {
  const std::string wanted = lower_case(name);
  for (const Format* format : kFormats) {
    if (format->name == wanted) return *format;
  }
  fail("unknown number format '{}'; use one of: {}", name, list_names(kFormats, &Format::name));
}

const Format* find_gguf_format(uint32_t gguf_type) {
  for (const Format* format : kFormats) {
    if (format->gguf_type == gguf_type) return format;
  }
  return nullptr;
}

}  // namespace lowbit
