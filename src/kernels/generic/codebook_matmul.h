#pragma once

#include "kernels/generic/codebooks.h"
#include "kernels/generic/integer_matmul.h"

/// The decode kernel of a codebook encoding. Its look-ups keep the load ports busy and leave the vector pipes idle, so
/// one token's products cost little if they are done in the same loop. More tokens share expanded tiles instead.
namespace lowbit {
namespace {

template <const Encoding& kEncoding, const Encoding& kExpanded = *kEncoding.expands_to>
[[gnu::noinline]] void look_up_strip(const MatmulArgs& product, const std::byte* strip, size_t output,
                                     TokenSlice token) {
  using Tile = CodebookTile<kEncoding>;
  constexpr size_t kBytesPerRun = Tile::Packed::kBytes / (kEncoding.group / kRun);
  const ActivationGroup<kExpanded>* x = token_block<kExpanded>(product, token.block) + token.offset;
  const std::byte* end = strip + parts_of(product.inputs, kEncoding.group) * Tile::Packed::kBytes;
  const size_t ahead = product.access.prefetch_bytes;
  F32 totals[1][1][kTileVectors] = {};
  Tile tile;
  for (const std::byte* bytes = strip; bytes < end; bytes += Tile::Packed::kBytes, x += token.block_size) {
    tile.open(bytes);
    alignas(kVectorBytes) std::byte expanded_scales[Tile::Expanded::kCodesAt];
    tile.expand_scales(expanded_scales);
    TileScales<kExpanded> scales;
    scales.unpack({expanded_scales});
    const auto operands = [&](size_t /*stream*/) LOWBIT_LAMBDA {
      return [&](auto quad, int run, int v, int /*piece*/) LOWBIT_LAMBDA {
        if (quad == 0 && v == 0) prefetch<kBytesPerRun>(bytes + ahead + run * kBytesPerRun);
        const U8 codes = bit_field<4, quad % 2 * 4, 0>(as<U8>(tile.template codes<quad / 2>(run, v)));
        return shuffle(load_repeated(kExpanded.table) + uint8_t{IntegerPlan<kExpanded>::kLift}, codes);
      };
    };
    accumulate_tiles(1, operands, &scales, x, token.block_size, totals);
  }
  OutputTile(product, output, token.first()).save(totals[0], 1);
}

template <const Encoding& kEncoding>
void multiply_by_look_ups(const MatmulArgs& product) {
  const std::byte* strip = product.weights;
  for (size_t output = 0; output < product.outputs; output += kTileRows, strip += product.strip_bytes) {
    for_few_tokens<kPassTokens, 1>(product, 0, [&](TokenSlice token, auto /*count*/) LOWBIT_LAMBDA {
      look_up_strip<kEncoding>(product, strip, output, token);
    });
  }
}

}  // namespace
}  // namespace lowbit
