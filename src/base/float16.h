#pragma once

#include <bit>
#include <cstdint>

namespace lowbit {

/// IEEE binary16 to float, which is exact. It has no branches, so that loops over it vectorize.
constexpr float f16_to_f32(uint16_t half) {
  const int32_t magnitude = half & 0x7FFF;
  const int32_t denormal_mask = (magnitude - 0x0400) >> 31;
  const int32_t special_mask = (0x7BFF - magnitude) >> 31;
  const int32_t normal = ((magnitude << 13) + ((127 - 15) << 23)) | (special_mask & 0x7F800000);
  const auto denormal = std::bit_cast<int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(((half & 0x8000) << 16) | (denormal & denormal_mask) | (normal & ~denormal_mask));
}

/// Float to IEEE binary16: ties to even, overflow to infinity.
constexpr uint16_t f32_to_f16(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000;
  const uint32_t magnitude = std::bit_cast<uint32_t>(value) & 0x7FFFFFFF;
  if (magnitude > 0x7F800000) return sign | 0x7E00;
  if (magnitude >= std::bit_cast<uint32_t>(65520.0F)) return sign | 0x7C00;
  if (magnitude < std::bit_cast<uint32_t>(0x1p-14F)) {
    // Floats next to 0.5 are 2^-24 apart, as binary16 denormals are, so the addition does the rounding.
    return sign | (std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<uint32_t>(0.5F));
  }
  const uint32_t rebiased = magnitude - ((127 - 15) << 23);
  return sign | ((rebiased + 0xFFF + ((rebiased >> 13) & 1)) >> 13);
}

constexpr float bf16_to_f32(uint16_t half) {
  return std::bit_cast<float>(static_cast<uint32_t>(half) << 16);
}

/// Float to bfloat16, ties to even.
constexpr uint16_t f32_to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7FFFFFFF) > 0x7F800000) return (bits >> 16) | 0x40;
  return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

}  // namespace lowbit
