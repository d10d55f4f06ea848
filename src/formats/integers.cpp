// Plain symmetric integers: the largest magnitude of a row or a group becomes ±127 or ±7, and ties go to even.

#include "base/float16.h"
#include "formats/catalog.h"
#include "formats/minifloat_rounding.h"
#include "formats/scaled_rows.h"

namespace lowbit::formats {
namespace {

template <const Encoding& E>
constexpr int kTopOf = E.codes.zero - 1;

template <const Encoding& E>
void round_under(const float* __restrict values, float scale, Group& __restrict group) {
  for (int i = 0; i < E.group; ++i) group.codes[i] = round_to_integer<kTopOf<E>>(values[i] / scale) + E.codes.zero;
}

template <const Encoding& E>
void round_group(const float* values, Group& group) {
  const Bounded<E.group> bounded(values, kTopOf<E> * kLargestF16);
  group.scale = f32_to_f16(bounded.magnitude() / kTopOf<E>);
  round_under<E>(bounded.data(), group.scale != 0 ? f16_to_f32(group.scale) : 1, group);
}

template <const Encoding& E>
using Codes = std::conditional_t<E.codes.low_bits == 8, SignedBytes<kCodes, E.group>,
                                 Plane<kCodes, PlaneShape{.count = E.group, .bits = 4, .run = 16}>>;

template <const Encoding& E>
using PerRow = ScaledRow<Block<E, Codes<E>>, round_under<E>, kTopOf<E>>;

template <const Encoding& E>
consteval Format per_group(std::string_view name, std::optional<uint32_t> gguf_type = std::nullopt) noexcept {
  return padding_rows(block_format<Block<E, Scale, Codes<E>>, round_group<E>>(name, gguf_type));
}

}  // namespace

constinit const Format kInt8 = PerRow<encodings::kBareInt8>::format("int8", encodings::kInt8Rows);
constinit const Format kInt4 = PerRow<encodings::kBareInt4>::format("int4", encodings::kInt4Rows);
/// These two have the blocks of Q8_0 and Q4_0, and so go into GGUF as those.
constinit const Format kInt8By32 = per_group<encodings::kInt8>("int8-g32", 8);
constinit const Format kInt4By32 = per_group<encodings::kInt4>("int4-g32", 2);
constinit const Format kInt4By64 = per_group<encodings::kInt4By64>("int4-g64");
constinit const Format kInt4By128 = per_group<encodings::kInt4By128>("int4-g128");

}  // namespace lowbit::formats
