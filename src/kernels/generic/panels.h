#pragma once

#include "kernels/generic/caching.h"
#include "kernels/generic/output_tile.h"
#include "kernels/generic/unpack.h"

namespace lowbit {
namespace {

/// As many tiles of one strip as stay in the first-level cache once they are unpacked.
struct Panel {
  const std::byte* strip;
  size_t output;
  const std::byte* tiles;
  size_t first;
  size_t count;
  bool is_last;  ///< Whether this is the last panel of its strip.
  /// Prefetches the next panel, one step per block of tokens.
  SpreadPrefetch upcoming;
};

/// The most tiles in a panel, if each unpacks to `kUnpackedBytes` of the scratch.
template <size_t kUnpackedBytes, size_t kMostTiles = SIZE_MAX>
LOWBIT_INLINE size_t panel_tiles(const MatmulArgs& product) {
  static_assert(kUnpackedBytes <= kMatmulScratchBytes);
  const size_t fitting = smaller(product.access.panel_bytes, kMatmulScratchBytes) / kUnpackedBytes;
  return larger<size_t>(1, smaller(fitting, kMostTiles));
}

/// Calls `body(panel)` on each of a product's panels in turn, where a tile unpacks to `kUnpackedBytes` of the scratch.
template <const Encoding& kEncoding, size_t kUnpackedBytes, size_t kMostTiles = SIZE_MAX, class Body>
LOWBIT_INLINE void for_panels(const MatmulArgs& product, size_t block_tokens, const Body& body) {
  constexpr size_t kTileBytes = kLayoutOf<kEncoding>.tile_bytes();
  constexpr size_t kTilesAt = kLayoutOf<kEncoding>.tiles_at();
  const size_t tiles = parts_of(product.inputs, kEncoding.group);
  const size_t share = even_share(tiles, panel_tiles<kUnpackedBytes, kMostTiles>(product));
  const size_t blocks = product.tokens / block_tokens;

  const std::byte* strip = product.weights;
  for (size_t output = 0; output < product.outputs; output += kTileRows, strip += product.strip_bytes) {
    for (size_t first = 0; first < tiles; first += share) {
      const size_t count = smaller(share, tiles - first);
      const std::byte* from = strip + kTilesAt + first * kTileBytes;
      const SpreadPrefetch upcoming(from + count * kTileBytes, share * kTileBytes, blocks);
      Panel panel{strip, output, from, first, count, first + count == tiles, upcoming};
      body(panel);
    }
  }
}

/// Calls `body(first_token, out)` on each block of tokens, for kernels that compute only full blocks. A partial last
/// block accumulates in `short_block`, which must live from a strip's first panel to its last.
template <int kTokens, class Body>
LOWBIT_INLINE void for_whole_blocks(const MatmulArgs& product, Panel& panel, float (&short_block)[kTokens * kTileRows],
                                    const Body& body) {
  size_t token = 0;
  for (; token + kTokens <= product.tokens; token += kTokens) {
    panel.upcoming.step();
    body(token, OutputTile(product, panel.output, token));
  }
  if (token == product.tokens) return;
  body(token, OutputTile(short_block));
  if (panel.is_last) OutputTile(product, panel.output, token).copy_from(short_block, product.tokens - token);
}

}  // namespace
}  // namespace lowbit
