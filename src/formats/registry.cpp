#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/names.h"
#include "base/nearest_name.h"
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
    &formats::kPQ2_0,
    &formats::kPTQ1_0,
    &formats::kI2_S,
    &formats::kTernary,
    &formats::kInt8,
    &formats::kInt8By32,
    &formats::kInt4,
    &formats::kInt4By32,
    &formats::kInt4By64,
    &formats::kInt4By128,
    &formats::kE4M3,
    &formats::kE4M3Scaled,
    &formats::kE5M2,
    &formats::kE5M2Scaled,
    &formats::kHif8,
    &formats::kHif8Scaled,
    &formats::kHif4,
    &formats::kMxFp4,
    &formats::kMxFp8,
    &formats::kMxFp8E5M2,
    &formats::kMxInt8,
    &formats::kNvFp4,
    &formats::kNvFp4Direct,
    &formats::kNvFp4Token,
    &formats::kNvFp4Calibrated,
    &formats::kTrellis2,
    &formats::kTrellis3,
    &formats::kTrellis4,
    &formats::kTrellis5,
};
constexpr const Format* kReadOnlyFormats[] = {
    &formats::kIQ1_S,
    &formats::kIQ1_M,
    &formats::kIQ2_XXS,
    &formats::kIQ2_XS,
    &formats::kIQ2_S,
    &formats::kIQ3_XXS,
    &formats::kIQ3_S,
};
// clang-format on

constexpr auto kReadableFormats = [] {
  std::array<const Format*, std::size(kFormats) + std::size(kReadOnlyFormats)> both{};
  std::ranges::copy(kReadOnlyFormats, std::ranges::copy(kFormats, both.begin()).out);
  return both;
}();

constexpr std::pair<std::string_view, const Format*> kAliases[] = {
    {"f8_e4m3", &formats::kE4M3}, {"mxfp8-e4m3", &formats::kMxFp8}, {"nvfp4-row", &formats::kNvFp4Token}};

std::string plain_spelling(std::string_view name) {
  std::string spelling = lower_case(name);
  std::ranges::replace(spelling, '_', '-');
  return spelling;
}

const Format* find_readable_format(std::string_view name) {
  const std::string wanted = plain_spelling(name);
  for (const Format* format : kReadableFormats) {
    if (plain_spelling(format->name) == wanted) return format;
  }
  for (const auto& [alias, format] : kAliases) {
    if (plain_spelling(alias) == wanted) return format;
  }
  return nullptr;
}

bool is_writable(const Format* format) {
  return format != nullptr && format->encode != nullptr;
}

}  // namespace

std::span<const Format* const> writable_formats() {
  return kFormats;
}

std::span<const Format* const> readable_formats() {
  return kReadableFormats;
}

const Format* find_format(std::string_view name) {
  const Format* format = find_readable_format(name);
  return is_writable(format) ? format : nullptr;
}

const Format& readable_format_named(std::string_view name) {
  if (const Format* format = find_readable_format(name)) return *format;
  fail("unknown number format '{}'{}; use one of: {}", name, did_you_mean(name, writable_formats(), &Format::name),
       list_names(writable_formats(), &Format::name));
}

const Format& format_named(std::string_view name) {
  const Format& format = readable_format_named(name);
  if (is_writable(&format)) return format;
  fail("lowbit runs files that hold {}, but cannot quantize to it; use one of: {}", format.name,
       list_names(writable_formats(), &Format::name));
}

const Format* find_gguf_format(uint32_t gguf_type) {
  for (const Format* format : kReadableFormats) {
    if (format->gguf_type == gguf_type) return format;
  }
  return nullptr;
}

}  // namespace lowbit
