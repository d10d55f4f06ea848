#pragma once

#include "kernels/generic/lanes.h"
#include "kernels/kernel.h"

/// Reading the fields of a packed tile (see layout.h) into vectors whose lanes are outputs.
namespace lowbit {
namespace {

template <const Encoding& kEncoding>
constexpr Layout kLayoutOf{&kEncoding, kTileRows};

/// `kBits` bits of every byte, moved from bit `kFrom` to bit `kTo`.
template <int kBits, int kFrom, int kTo>
LOWBIT_INLINE U8 bit_field(U8 bytes) {
  if constexpr (kBits == 8) return bytes;
  auto words = as<U32>(bytes);
  if constexpr (kFrom > kTo) words >>= kFrom - kTo;
  if constexpr (kFrom < kTo) words <<= kTo - kFrom;
  return as<U8>(words & ((((1U << kBits) - 1) << kTo) * 0x01010101U));
}

/// One quad from a run of `kCount` codes.
template <Planes kPlanes, int kCount, int kQuadIndex>
LOWBIT_INLINE U8 load_quad(const std::byte* run, int vector) {
  const auto word = [&](int index)
                        LOWBIT_LAMBDA { return load<U8>(run + (index * kTileVectors + vector) * kVectorBytes); };
  constexpr QuadPlace kLow = low_place(kPlanes, kQuadIndex);
  U8 codes = bit_field<kPlanes.low_bits, kLow.shift, 0>(word(kLow.word));
  if constexpr (kPlanes.high_bits != 0) {
    constexpr QuadPlace kHigh = high_place(kPlanes, kCount, kQuadIndex);
    codes |= bit_field<kPlanes.high_bits, kHigh.shift, kPlanes.low_bits>(word(kHigh.word));
  }
  return codes;
}

/// Rearranges the four bytes of every lane; kNone gives a zero.
constexpr uint32_t kNone = 0x80;
template <uint32_t k0, uint32_t k1, uint32_t k2, uint32_t k3>
LOWBIT_INLINE U8 pick_bytes(U8 quads) {
  const U32 lane_starts = as<U32>(lane_numbers() & 3) * 0x04040404U;
  return shuffle(quads, as<U8>(lane_starts + (k0 | k1 << 8 | k2 << 16 | k3 << 24)));
}

/// The scale of one row of a ternary strip, or a vector of them from that row on.
template <class Floats>
LOWBIT_INLINE Floats row_scales(const Product& product, const std::byte* strip, size_t row) {
  return load<Floats>(strip + row * sizeof(float)) * product.ternary_scale;
}

/// One tile of an integer encoding.
template <const Encoding& kEncoding>
struct PackedTile {
  static constexpr Layout kLayout = kLayoutOf<kEncoding>;
  static constexpr size_t kBytes = kLayout.tile_bytes();
  static constexpr size_t kOffsetAt = kLayout.offset_at();
  static constexpr size_t kSubCodesAt = kLayout.sub_codes_at();
  static constexpr size_t kCodesAt = kLayout.codes_at();
  static constexpr size_t kRunBytes = kLayout.run_bytes();
  static constexpr int kSubCodes = sub_code_count(kEncoding);

  const std::byte* bytes;

  LOWBIT_INLINE F32 scale(int vector) const { return load_f16(bytes + vector * kLanes * 2); }
  LOWBIT_INLINE F32 offset(int vector) const { return load_f16(bytes + kOffsetAt + vector * kLanes * 2); }

  template <int kQuadIndex>
  LOWBIT_INLINE U8 sub_codes(int vector) const {
    return load_quad<kEncoding.sub_codes, kSubCodes, kQuadIndex>(bytes + kSubCodesAt, vector);
  }

  /// The integer that sub-code `kIndex` stands for.
  template <int kIndex>
  LOWBIT_INLINE I32 sub_integer(int vector) const {
    const U8 code = pick_bytes<kIndex % kQuad, kNone, kNone, kNone>(sub_codes<kIndex / kQuad>(vector));
    return as<I32>(code) - kEncoding.sub_codes.zero;
  }

  /// The integers of two sub-codes from the same quad, in the halves of each lane.
  template <int kLow, int kHigh>
  LOWBIT_INLINE U16 sub_pair(int vector) const {
    const U8 codes = pick_bytes<kLow % kQuad, kNone, kHigh % kQuad, kNone>(sub_codes<kLow / kQuad>(vector));
    return as<U16>(codes) - static_cast<uint16_t>(kEncoding.sub_codes.zero);
  }

  template <int kQuadIndex>
  LOWBIT_INLINE U8 codes(int run, int vector) const {
    return load_quad<kEncoding.codes, kRun, kQuadIndex>(bytes + kCodesAt + run * kRunBytes, vector);
  }

  /// The signed bytes that those codes stand for.
  template <int kQuadIndex>
  LOWBIT_INLINE U8 integers(int run, int vector) const {
    if constexpr (kIsTable<kEncoding.table>) {
      return shuffle(load_repeated(kEncoding.table), codes<kQuadIndex>(run, vector));
    } else {
      return codes<kQuadIndex>(run, vector) - static_cast<uint8_t>(kEncoding.codes.zero);
    }
  }
};

}  // namespace
}  // namespace lowbit
