#pragma once

#include "kernels/generic/panels.h"

/// What the AMX kernels share. Here a tile is one of AMX's eight registers, and a packed tile is called a group.
///
/// A tile of sums has a row for each of 16 tokens, and a tile of codes has the same rows. A tile of weights has a row
/// for each quad of inputs, which is just the vector that the other kernels multiply by.
namespace lowbit {
namespace {

constexpr int kTileTokens = 16;
/// The number of inputs in a full-width tile row of activation codes.
constexpr int kTileDepth = 64;
static_assert(kLanes == 16);

/// Four tiles hold sums, two hold activation codes and two hold weights. These are the first register of each kind.
constexpr int kSumTile = 0;
constexpr int kCodeTile = 4;
constexpr int kWeightTile = 6;

using SumTile = I32[kTileTokens];

/// The operand of `ldtilecfg`.
struct alignas(64) TileConfig {
  uint8_t palette;
  uint8_t reserved[15];
  uint16_t row_bytes[16];
  uint8_t rows[16];
};

template <int kDepth>
constexpr TileConfig kTileConfig = [] {
  TileConfig config{};
  config.palette = 1;
  for (int tile = 0; tile < kWeightTile + 2; ++tile) {
    config.row_bytes[tile] = tile >= kCodeTile && tile < kWeightTile ? kDepth : kVectorBytes;
    config.rows[tile] = tile >= kWeightTile ? kDepth / kQuad : kTileTokens;
  }
  return config;
}();

/// Configures this thread's tiles for products of `kDepth` inputs. The destructor restores the host program's
/// configuration, or else releases the tiles, since live tiles slow context switches and prevent deep sleep.
template <int kDepth>
class ConfiguredTiles {
 public:
  LOWBIT_INLINE ConfiguredTiles() {
    store_tile_config(&earlier_);
    load_tile_config(&kTileConfig<kDepth>);
  }
  LOWBIT_INLINE ~ConfiguredTiles() { earlier_.palette == 0 ? release_tiles() : load_tile_config(&earlier_); }
  ConfiguredTiles(const ConfiguredTiles&) = delete;
  ConfiguredTiles& operator=(const ConfiguredTiles&) = delete;

 private:
  TileConfig earlier_;
};

/// A window of y, kTokens by kVectors vectors. At the edge of y, it points to `spare`, which `close` copies back.
template <size_t kTokens, size_t kVectors>
class OutputWindow {
 public:
  using Spare = F32[kTokens][kVectors];

  LOWBIT_INLINE OutputWindow(const MatmulArgs& product, size_t output, size_t token, bool resumes, Spare& spare)
      : y_(product.y + token * product.y_stride + output),
        y_stride_(product.y_stride),
        tokens_(smaller(kTokens, product.tokens - token)),
        outputs_(smaller(kOutputs, product.outputs - output)),
        first_(y_),
        stride_(y_stride_) {
    if (tokens_ == kTokens && outputs_ == kOutputs) return;
    first_ = reinterpret_cast<float*>(spare);
    stride_ = kOutputs;
    if (!resumes) return;
    clear(spare);
    copy_rows(y_, y_stride_, tokens_, outputs_, first_, stride_);
  }

  LOWBIT_INLINE float* at(size_t token, size_t vector = 0) const { return first_ + token * stride_ + vector * kLanes; }
  LOWBIT_INLINE size_t row_bytes() const { return stride_ * sizeof(float); }

  /// Loads one vector's totals for the tokens from `first` on: zeros, or if `resumes`, the previous panel's.
  template <int kCount>
  LOWBIT_INLINE void start(int first, int vector, bool resumes, F32 (&totals)[kCount]) const {
    LOWBIT_UNROLL for (F32& total : totals) total = F32{};
    if (!resumes) return;
    const float* row = at(first, vector);
    LOWBIT_UNROLL for (int t = 0; t < kCount; ++t, row = below(row)) totals[t] = load<F32>(row);
  }

  template <int kCount>
  LOWBIT_INLINE void save(int first, int vector, const F32 (&totals)[kCount]) const {
    float* row = at(first, vector);
    LOWBIT_UNROLL for (int t = 0; t < kCount; ++t, row = below(row)) store(row, totals[t]);
  }

  LOWBIT_INLINE void close() const {
    if (first_ != y_) copy_rows(first_, stride_, tokens_, outputs_, y_, y_stride_);
  }

  /// Prefetches the same outputs of the next kTokens tokens.
  LOWBIT_INLINE void prefetch_next() const {
    for (size_t token = kTokens; token < 2 * kTokens; ++token) {
      LOWBIT_UNROLL for (size_t v = 0; v < kVectors; ++v) __builtin_prefetch(y_ + token * y_stride_ + v * kLanes, 0, 2);
    }
  }

 private:
  static constexpr size_t kOutputs = kVectors * kLanes;

  /// The next row. The asm keeps gcc from precomputing every row's address and holding them in vector registers.
  template <class Float>
  LOWBIT_INLINE Float* below(Float* row) const {
    asm volatile("" : "+r"(row));
    return row + stride_;
  }

  float* y_;
  size_t y_stride_;
  size_t tokens_;
  size_t outputs_;
  float* first_;
  size_t stride_;
};

/// The bytes of activation codes to keep in L2, which is half of it.
constexpr size_t kResidentCodes = size_t{1} << 20;

/// Calls `body(panel)` on each panel of up to `panel_inputs` inputs; `block_tokens` paces the prefetch. AMX multiplies
/// faster than L3 can supply activations. So unlike `for_panels`, this runs all strips over one range of inputs, whose
/// activations fit L2, before it starts the next range.
template <const Encoding& kEncoding, class Body>
LOWBIT_INLINE void for_panels_by_stretch(const MatmulArgs& product, size_t panel_inputs, size_t block_tokens,
                                         const Body& body) {
  constexpr size_t kGroupBytes = kLayoutOf<kEncoding>.tile_bytes();
  constexpr size_t kGroupsAt = kLayoutOf<kEncoding>.tiles_at();
  const size_t share = panel_inputs / kEncoding.group;
  const size_t groups = parts_of(product.inputs, kEncoding.group);
  const size_t blocks = parts_of(product.tokens, block_tokens);
  const size_t most_panels = larger<size_t>(1, kResidentCodes / panel_inputs / larger<size_t>(1, product.tokens));
  const size_t stretch = share * even_share(parts_of(groups, share), most_panels);

  for (size_t begin = 0; begin < groups; begin += stretch) {
    const size_t end = smaller(begin + stretch, groups);
    const std::byte* strip = product.weights;
    for (size_t output = 0; output < product.outputs; output += kTileRows, strip += product.strip_bytes) {
      for (size_t first = begin; first < end; first += share) {
        const size_t count = smaller(share, end - first);
        const std::byte* from = strip + kGroupsAt + first * kGroupBytes;
        const std::byte* next =
            first + count < end ? from + count * kGroupBytes : strip + product.strip_bytes + begin * kGroupBytes;
        Panel panel{strip, output, from, first, count, first + count == groups, {next, share * kGroupBytes, blocks}};
        body(panel);
      }
    }
  }
}

}  // namespace
}  // namespace lowbit
