#pragma once

#include <cstddef>
#include <cstdint>

/// The vector types of an instruction set, whose primitives.h defines LOWBIT_LANES and then includes this file.
/// The compiler supplies their arithmetic, so an instruction set adds only what C++ has no operator for:
///
///     fma(a, b, c)                  a * b + c, rounded once
///     load_f16(p), store_f16(p, v)  conversions; ties go to even
///     widen_f16(low, high, four)    the f16s whose bytes are in two vectors, as four vectors of floats
///     load_i8(p), store_i8(p, v)    a byte per 32-bit lane
///     load_bf16(p)
///     load_repeated(p)              16 bytes, as often as they fit
///     shuffle(table, indices)       within each 16 bytes; an index of 0x80 or more gives 0
///     dot_pairs(a, b)               per lane, the sum of two 16-bit products
///     kDot, Partial, dot<quad>(partial, weights, sixteen_activations)
///     kIntegerTokens, kFloatRows    the height of the register tiles, which are kTileVectors wide
///     kVectorRegisters
///     kMostStreams                  the strips that decode reads at once; see streams.h
///     kFactorsPerLoad               kLanes if `fma` can take any one lane of a register for free, else 1
///
/// It may also overload the templates of optional_primitives.h.
///
/// Everything here and in the generic kernels has internal linkage, and calls no shared inline function. Otherwise the
/// linker could keep one instruction set's copy of a function for all of them.
#if defined(__OPTIMIZE__) && !defined(LOWBIT_UNFORCED_INLINING)
#define LOWBIT_INLINE [[gnu::always_inline]] inline
#define LOWBIT_LAMBDA __attribute__((always_inline))
#else
#define LOWBIT_INLINE inline
#define LOWBIT_LAMBDA
#endif
#if defined(LOWBIT_NO_UNROLLING)
#define LOWBIT_UNROLL
#else
#define LOWBIT_UNROLL _Pragma("GCC unroll 16")
#endif
#define LOWBIT_ROLLED _Pragma("GCC unroll 1")

namespace lowbit {
namespace {

constexpr int kLanes = LOWBIT_LANES;
constexpr int kVectorBytes = kLanes * 4;
constexpr int kTileVectors = 2;
constexpr int kTileRows = kTileVectors * kLanes;

using F32 [[gnu::vector_size(kVectorBytes)]] = float;
using I32 [[gnu::vector_size(kVectorBytes)]] = int32_t;
using U32 [[gnu::vector_size(kVectorBytes)]] = uint32_t;
/// Unsigned so that sums may wrap; dot_pairs reads them as signed.
using U16 [[gnu::vector_size(kVectorBytes)]] = uint16_t;
using U8 [[gnu::vector_size(kVectorBytes)]] = uint8_t;

/// What `dot` does with each lane's four weights and four signed activations.
enum class Dot {
  unsigned_into_pairs,  ///< Adds two products to each 16-bit half of the lane; the two must not exceed 32767.
  unsigned_into_lane,   ///< Adds all four to the lane.
  signed_into_lane,     ///< The same, with signed weights.
};

template <class To, class From>
LOWBIT_INLINE To as(From from) {
  return __builtin_bit_cast(To, from);
}

template <class T>
LOWBIT_INLINE T load(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
LOWBIT_INLINE void store(void* to, T value) {
  __builtin_memcpy(to, &value, sizeof value);
}

LOWBIT_INLINE F32 splat(float value) {
  return value - F32{};  // Subtracting +0 changes no float, where adding it would change -0.
}

LOWBIT_INLINE I32 splat(int32_t value) {
  return value + I32{};
}

LOWBIT_INLINE F32 to_float(I32 integers) {
  return __builtin_convertvector(integers, F32);
}

}  // namespace
}  // namespace lowbit
