#pragma once

#define LOWBIT_LANES 16
#define LOWBIT_PORTABLE_DOT unsigned_into_lane
#define LOWBIT_PORTABLE_TOKENS 6
#define LOWBIT_PORTABLE_FLOAT_ROWS 8
#include "kernels/portable/primitives.h"
#include "wide_tilings/tile_model.h"

/// kernels/amx/primitives.h, on the model.
namespace lowbit {
namespace {

constexpr auto store_tile_config = tile_model::sttilecfg;
constexpr auto load_tile_config = tile_model::ldtilecfg;
constexpr auto release_tiles = tile_model::tilerelease;

template <int kTile>
void clear_tile() {
  tile_model::tilezero(kTile);
}

template <int kTile>
void load_tile(const void* from, size_t row_bytes) {
  tile_model::tileloadd(kTile, from, row_bytes);
}

template <int kTile>
constexpr auto stream_tile = load_tile<kTile>;

template <int kTile>
void store_tile(void* to, size_t row_bytes) {
  tile_model::tilestored(kTile, to, row_bytes);
}

template <int kSums, int kCodes, int kWeights, class Weight = int8_t>
void multiply_tiles() {
  tile_model::tdpb(kSums, kCodes, kWeights, std::is_signed_v<Weight>);
}

}  // namespace
}  // namespace lowbit
