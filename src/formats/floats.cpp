// The unquantized formats: f32, f16 and bf16.

#include <bit>
#include <cstring>

#include "base/float16.h"
#include "formats/catalog.h"

namespace lowbit::formats {
namespace {

constexpr float as_is(float value) {
  return value;
}

/// Rounds as `narrow` does, but gives the largest finite value in place of infinity.
template <auto narrow, uint16_t kInfinity>
constexpr uint16_t saturating(float value) {
  const uint16_t half = narrow(value);
  return half - ((half & 0x7FFF) == kInfinity ? 1 : 0);
}

template <class Stored, auto widen>
void decode(const std::byte* blocks, size_t count, float* values) {
  for (size_t i = 0; i < count; ++i) {
    Stored stored;
    std::memcpy(&stored, blocks + i * sizeof(Stored), sizeof(Stored));
    values[i] = widen(stored);
  }
}

template <class Stored, auto narrow>
void encode(const float* values, size_t count, std::byte* blocks) {
  for (size_t i = 0; i < count; ++i) {
    const Stored stored = narrow(values[i]);
    std::memcpy(blocks + i * sizeof(Stored), &stored, sizeof(Stored));
  }
}

template <class Stored, auto widen, auto narrow>
consteval Format float_format(std::string_view name, uint32_t gguf_type, const Encoding& encoding) noexcept {
  return {.name = name,
          .gguf_type = gguf_type,
          .block_values = 1,
          .block_bytes = sizeof(Stored),
          .encoding = &encoding,
          .decode = decode<Stored, widen>,
          .encode = encode<Stored, narrow>,
          .lower = nullptr,
          .raise = nullptr,
          .fallback = nullptr};
}

}  // namespace

constinit const Format kF32 = float_format<float, as_is, as_is>("f32", 0, encodings::kF32);
constinit const Format kF16 =
    float_format<uint16_t, f16_to_f32, saturating<f32_to_f16, 0x7C00>>("f16", 1, encodings::kF16);
constinit const Format kBF16 =
    float_format<uint16_t, bf16_to_f32, saturating<f32_to_bf16, 0x7F80>>("bf16", 30, encodings::kBF16);

}  // namespace lowbit::formats
