#pragma once

#include "kernels/generic/float_math.h"
#include "kernels/kernel.h"

/// The KV cache formats that have their own layout. A chunk of one head is a sequence of blocks, each for kHeadBlock of
/// its dimensions:
///
///     keys     codes[dimension][slot], so that a lane is a position; then, if scaled, f16 scales[slot]
///     values   codes[slot][dimension], so that a lane is a dimension; then, if scaled, f16 scales[slot]
///
/// Values in q8_0 have the order of integer_values.h instead.
namespace lowbit {
namespace {

/// The base of the KV cache formats. Each adds `decode`, and `decode_scales` if it has scales.
template <class Stored, class StoredScale = void>
struct CacheOf {
  using Code = Stored;
  using Scale = StoredScale;
  static constexpr bool kScaled = !std::is_void_v<Scale>;
  static constexpr size_t kSpan = kHeadBlock;  ///< The dimensions in a block.
  static constexpr size_t kGrowth = 1;         ///< About the ratio of unpacked size to stored size.
};

struct CacheF32 : CacheOf<float> {
  static constexpr const char* kName = "f32";

  LOWBIT_INLINE static F32 decode(const Code* codes) { return load<F32>(codes); }
  LOWBIT_INLINE static void encode(F32 values, Code* codes) { store(codes, values); }
};

/// Past 65504 an f16 would be infinite, and one infinite value spoils every later token.
LOWBIT_INLINE F32 saturate_for_f16(F32 values) {
  constexpr float kLargest = 65504;
  values = values > kLargest ? splat(kLargest) : values;
  return values < -kLargest ? splat(-kLargest) : values;
}

struct CacheF16 : CacheOf<uint16_t> {
  static constexpr const char* kName = "f16";

  LOWBIT_INLINE static F32 decode(const Code* codes) { return load_f16(codes); }
  LOWBIT_INLINE static void encode(F32 values, Code* codes) { store_f16(codes, saturate_for_f16(values)); }
};

struct CacheQ8 : CacheOf<int8_t, uint16_t> {
  static constexpr const char* kName = "q8_0";

  LOWBIT_INLINE static F32 decode(const Code* codes) { return to_float(load_i8(codes)); }
  LOWBIT_INLINE static F32 decode_scales(const Scale* scales) { return load_f16(scales); }
  LOWBIT_INLINE static void encode(F32 values, Code* codes) { store_i8(codes, round_to_int(values)); }
};

template <class Cache, bool = Cache::kScaled>
struct CacheBlock {
  typename Cache::Code codes[Cache::kSpan * kChunk];
};

template <class Cache>
struct CacheBlock<Cache, true> : CacheBlock<Cache, false> {
  typename Cache::Scale scales[kChunk];
};

/// Encodes `count` values, padded with zeros, into kHeadBlock codes. Any scale goes to `block.scales[slot]`.
template <class Cache>
LOWBIT_INLINE void encode_block(const float* x, size_t count, size_t slot, CacheBlock<Cache>& block,
                                typename Cache::Code* codes) {
  float padded[kHeadBlock];
  if (count < kHeadBlock) {
    for (size_t i = 0; i < kHeadBlock; ++i) padded[i] = i < count ? x[i] : 0;
    x = padded;
  }
  float to_code = 1;
  if constexpr (Cache::kScaled) {
    const Scaling scaling = group_scaling(x, kHeadBlock);
    uint16_t scales[kLanes];
    store_f16(scales, saturate_for_f16(splat(scaling.scale)));
    block.scales[slot] = scales[0];
    to_code = scaling.to_code;
  }
  for (size_t i = 0; i < kHeadBlock; i += kLanes) Cache::encode(load<F32>(x + i) * to_code, codes + i);
}

template <class Cache>
void store_key(const float* key, size_t head_size, size_t slot, std::byte* chunk) {
  auto* block = reinterpret_cast<CacheBlock<Cache>*>(chunk);
  for (size_t first = 0; first < head_size; first += kHeadBlock, ++block) {
    typename Cache::Code column[kHeadBlock];
    encode_block(key + first, head_size - first, slot, *block, column);
    LOWBIT_UNROLL for (size_t i = 0; i < kHeadBlock; ++i) block->codes[i * kChunk + slot] = column[i];
  }
}

template <class Cache>
void store_value(const float* value, size_t head_size, size_t slot, std::byte* chunk) {
  auto* block = reinterpret_cast<CacheBlock<Cache>*>(chunk);
  for (size_t first = 0; first < head_size; first += kHeadBlock, ++block) {
    encode_block(value + first, head_size - first, slot, *block, block->codes + slot * kHeadBlock);
  }
}

}  // namespace
}  // namespace lowbit
