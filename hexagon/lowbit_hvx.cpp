#include "lowbit_hvx.h"

#include "kernels.h"

namespace lowbit::hvx {

/// One for a whole row, at the start of its strip; or one for a group, at the start of its tile.
enum class Scale { row_f32, row_bf16, f16, halved_e8m0 };

}  // namespace lowbit::hvx

/// What docs/internals/packed-file.md says of an encoding, and its kernel.
struct LowbitHvxEncoding {
  const char* name;
  size_t bits;
  int zero;
  size_t group;
  lowbit::hvx::Scale scale;
  lowbit::hvx::Kernel* kernel;
  const lowbit::hvx::ByteTable* table = nullptr;
};

namespace lowbit::hvx {
namespace {

using Encoding = LowbitHvxEncoding;

/// A row's sum is then within 2^30.
constexpr size_t kMostInputs = size_t{1} << 20;
constexpr size_t kMostTrellisInputs = size_t{1} << 17;

constexpr int8_t kNonLinear4[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
constexpr int8_t kDoubledE2M1[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

constexpr int kTableZero = 128;
template <const int8_t* kIntegers>
constexpr ByteTable kUnsigned{[](int bits) { return kIntegers[bits % 16] + kTableZero; }};

constexpr int8_t kTrellis4[] = {-30, -15, -8, -4, 0, 4, 9, 16, -20, -11, -6, -2, 2, 6, 12, 23};
constexpr int kTrellisZero = 32;
constexpr ByteTable kUnsignedTrellis{[](int bits) { return (kTrellis4[bits % 16] ^ -(bits / 16)) + kTrellisZero; }};

constexpr Encoding kEncodings[] = {
    {"trellis4/row", 4, kTrellisZero, 64, Scale::row_bf16, trellis_by_row, &kUnsignedTrellis},
    {"i4/row", 4, 8, 32, Scale::row_f32, four_bits_by_row},
    {"i4/32", 4, 8, 32, Scale::f16, four_bits_by_run},
    {"i4/64", 4, 8, 64, Scale::f16, four_bits_by_run},
    {"i4/128", 4, 8, 128, Scale::f16, four_bits_by_run},
    {"t4/32", 4, kTableZero, 32, Scale::f16, table_by_run, &kUnsigned<kNonLinear4>},
    {"e2m1/32 e8m0", 4, kTableZero, 32, Scale::halved_e8m0, table_by_run, &kUnsigned<kDoubledE2M1>},
    {"i2_s", 2, 1, 32, Scale::row_f32, two_bits_by_row},
    {"i2/64", 2, 1, 64, Scale::f16, two_bits_by_run},
    {"i2/128", 2, 1, 128, Scale::f16, two_bits_by_run},
    {"i2/256", 2, 1, 256, Scale::f16, two_bits_by_run},
};

const Encoding* encoding_named(const char* name) {
  for (const Encoding& encoding : kEncodings) {
    for (size_t i = 0; name[i] == encoding.name[i]; ++i) {
      if (name[i] == '\0') return &encoding;
    }
  }
  return nullptr;
}

bool is_aligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % LOWBIT_HVX_ALIGNMENT == 0;
}

/// By a power of two. Hexagon has no instruction for any other, and this library links no runtime.
size_t divide(size_t count, size_t unit) {
  return count >> __builtin_ctz(unit);
}

size_t divide_up(size_t count, size_t unit) {
  return divide(count - 1, unit) + 1;
}

bool by_row(const Encoding& encoding) {
  return encoding.scale == Scale::row_f32 || encoding.scale == Scale::row_bf16;
}

size_t strip_scale_bytes(const Encoding& encoding) {
  if (!by_row(encoding)) return 0;
  return encoding.scale == Scale::row_f32 ? kRows * 4 : kRows * 2;
}

size_t tile_scale_bytes(const Encoding& encoding) {
  if (by_row(encoding)) return 0;
  return encoding.scale == Scale::f16 ? kRows * 2 : kRows;
}

size_t tile_bytes(const Encoding& encoding) {
  return tile_scale_bytes(encoding) + kRows * encoding.group * encoding.bits / 8;
}

/// Fills a run from up to `count` codes and then zeros, and returns their sum.
int32_t fill_run(const int8_t* codes, size_t count, InputRun& run) {
  auto* bytes = reinterpret_cast<int8_t*>(run.octets);
  int32_t sum = 0;
  for (size_t i = 0; i < kRun; ++i) {
    bytes[i] = i < count ? codes[i] : int8_t{0};
    sum += bytes[i];
  }
  run.start = 0;
  return sum;
}

float float_of_bits(uint32_t bits) {
  return __builtin_bit_cast(float, bits);
}

float f16_value(uint32_t half) {
  const uint32_t bits = (half & 0x8000) << 16 | (half & 0x7FFF) << 13;
  const bool is_finite = (half & 0x7C00) != 0x7C00;
  return is_finite ? float_of_bits(bits) * 0x1p112F : float_of_bits(bits | 0x7F800000);
}

float e8m0_value(uint32_t code) {
  if (code == 0xFF) return __builtin_nanf("");
  return code == 0 ? 0x1p-127F : float_of_bits(code << 23);
}

float scale_of(Scale type, const void* scales, size_t row) {
  if (type == Scale::row_f32) return static_cast<const float*>(scales)[row];
  if (type == Scale::row_bf16) return float_of_bits(uint32_t{static_cast<const uint16_t*>(scales)[row]} << 16);
  if (type == Scale::f16) return f16_value(static_cast<const uint16_t*>(scales)[row]);
  return e8m0_value(static_cast<const uint8_t*>(scales)[row]) * 0.5F;
}

}  // namespace
}  // namespace lowbit::hvx

using namespace lowbit::hvx;

LowbitHvxStatus lowbit_hvx_open(const LowbitHvxStored* stored, LowbitHvxMatrix* matrix) {
  const Encoding* encoding = encoding_named(stored->encoding);
  if (encoding == nullptr) return LOWBIT_HVX_NO_KERNEL;
  if (stored->tile_rows != kRows) return LOWBIT_HVX_OTHER_TARGET;
  if (stored->rows == 0 || stored->inputs == 0 || stored->inputs > kMostInputs) return LOWBIT_HVX_BAD_SHAPE;
  if (encoding->kernel == trellis_by_row && stored->inputs > kMostTrellisInputs) return LOWBIT_HVX_BAD_SHAPE;
  const size_t strips = divide_up(stored->rows, kRows);
  const size_t tiles = divide_up(stored->inputs, encoding->group);
  const size_t strip_bytes = strip_scale_bytes(*encoding) + tiles * tile_bytes(*encoding);
  if (uint64_t{strips} * strip_bytes != stored->bytes) return LOWBIT_HVX_BAD_SHAPE;
  if (!is_aligned(stored->tiles)) return LOWBIT_HVX_MISALIGNED;

  const size_t runs = divide_up(stored->inputs, kRun);
  matrix->strips = strips;
  matrix->folds = by_row(*encoding) ? 1 : runs;
  matrix->token_bytes = runs * sizeof(InputRun);
  matrix->encoding = encoding;
  matrix->tiles = static_cast<const uint8_t*>(stored->tiles);
  matrix->inputs = stored->inputs;
  matrix->strip_bytes = strip_bytes;
  return LOWBIT_HVX_OK;
}

LowbitHvxStatus lowbit_hvx_prepare(const LowbitHvxMatrix* matrix, const int8_t* codes, size_t tokens, void* room,
                                   LowbitHvxInput* input) {
  if (!is_aligned(room)) return LOWBIT_HVX_MISALIGNED;
  const Encoding& encoding = *matrix->encoding;
  const size_t inputs = matrix->inputs;
  for (size_t token = 0; token < tokens; ++token, codes += inputs) {
    InputRun* first_run = static_cast<InputRun*>(room) + token;
    for (size_t at = 0; at < inputs; at += kRun) {
      InputRun& run = first_run[at / kRun * tokens];
      const int32_t sum = fill_run(codes + at, inputs - at, run);
      (by_row(encoding) ? *first_run : run).start -= encoding.zero * sum;
    }
  }
  *input = {.encoding = &encoding, .runs = room, .inputs = inputs, .tokens = tokens};
  return LOWBIT_HVX_OK;
}

LowbitHvxStatus lowbit_hvx_multiply(const LowbitHvxMatrix* matrix, size_t strip, const LowbitHvxInput* input,
                                    int32_t* sums) {
  if (strip >= matrix->strips) return LOWBIT_HVX_NO_SUCH_STRIP;
  if (input->encoding != matrix->encoding || input->inputs != matrix->inputs) return LOWBIT_HVX_OTHER_INPUT;
  if (!is_aligned(sums)) return LOWBIT_HVX_MISALIGNED;
  const Encoding& encoding = *matrix->encoding;
  const uint8_t* first_tile = matrix->tiles + strip * matrix->strip_bytes + strip_scale_bytes(encoding);
  const Strip weights{.codes = first_tile + tile_scale_bytes(encoding),
                      .runs = divide_up(matrix->inputs, kRun),
                      .runs_per_tile = encoding.group / kRun,
                      .gap_bytes = tile_scale_bytes(encoding),
                      .table = encoding.table};
  encoding.kernel(weights, static_cast<const InputRun*>(input->runs), input->tokens, sums);
  return LOWBIT_HVX_OK;
}

LowbitHvxStatus lowbit_hvx_scales(const LowbitHvxMatrix* matrix, size_t strip, float* scales) {
  if (strip >= matrix->strips) return LOWBIT_HVX_NO_SUCH_STRIP;
  const Encoding& encoding = *matrix->encoding;
  const uint8_t* start = matrix->tiles + strip * matrix->strip_bytes;
  for (size_t fold = 0; fold < matrix->folds; ++fold) {
    const uint8_t* stored = start + divide(fold * kRun, encoding.group) * tile_bytes(encoding);
    for (size_t row = 0; row < kRows; ++row) *scales++ = scale_of(encoding.scale, stored, row);
  }
  return LOWBIT_HVX_OK;
}
