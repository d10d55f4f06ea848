#include "wide_tilings/tile_model.h"

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <stdexcept>

namespace lowbit::tile_model {
namespace {

// Palette 1.
constexpr int kTiles = 8;
constexpr size_t kMostRows = 16;
constexpr size_t kMostRowBytes = 64;

/// The configuration is read by its byte offsets, so as to share nothing with the kernels' own struct.
struct TileState {
  uint8_t config[64];
  uint8_t data[kTiles][kMostRows][kMostRowBytes];

  size_t row_bytes(int tile) const { return config[16 + 2 * tile] + size_t{256} * config[17 + 2 * tile]; }
  size_t rows(int tile) const { return config[48 + tile]; }
};

thread_local TileState state;

void require(bool condition, const char* fault) {
  if (!condition) throw std::logic_error(fault);
}

void require_usable(int tile) {
  require(state.config[0] != 0, "#UD: the tiles are not configured");
  require(tile >= 0 && tile < kTiles && state.rows(tile) != 0, "#UD: no such tile");
  require(state.row_bytes(tile) % 4 == 0, "#UD: rows are not whole words");
}

}  // namespace

void ldtilecfg(const void* from) {
  state = {};
  if (*static_cast<const uint8_t*>(from) == 0) return;
  std::memcpy(state.config, from, sizeof state.config);
  require(state.config[0] == 1, "#GP: no such palette");
  require(state.config[1] == 0, "the model does not restart at a later row");
  for (int at = 2; at < 16; ++at) require(state.config[at] == 0, "#GP: a reserved byte is set");
  for (int tile = 0; tile < 16; ++tile) {
    require(state.rows(tile) <= (tile < kTiles ? kMostRows : 0), "#GP: too many rows");
    require(state.row_bytes(tile) <= kMostRowBytes, "#GP: rows are too long");
    require((state.rows(tile) == 0) == (state.row_bytes(tile) == 0), "#GP: a tile is half empty");
  }
}

void sttilecfg(void* to) {
  std::memcpy(to, state.config, sizeof state.config);
}

void tilerelease() {
  state = {};
}

void tilezero(int tile) {
  require_usable(tile);
  std::memset(state.data[tile], 0, sizeof state.data[tile]);
}

void tileloadd(int tile, const void* from, size_t stride) {
  tilezero(tile);
  for (size_t row = 0; row < state.rows(tile); ++row) {
    std::memcpy(state.data[tile][row], static_cast<const std::byte*>(from) + row * stride, state.row_bytes(tile));
  }
}

void tilestored(int tile, void* to, size_t stride) {
  require_usable(tile);
  for (size_t row = 0; row < state.rows(tile); ++row) {
    std::memcpy(static_cast<std::byte*>(to) + row * stride, state.data[tile][row], state.row_bytes(tile));
  }
}

void tdpb(int destination, int first, int second, bool second_is_signed) {
  for (const int tile : {destination, first, second}) require_usable(tile);
  require(destination != first && destination != second && first != second, "#UD: a tile is named twice");
  require(state.rows(destination) == state.rows(first), "#UD: the heights differ");
  require(state.row_bytes(destination) == state.row_bytes(second), "#UD: the widths differ");
  require(state.row_bytes(first) == 4 * state.rows(second), "#UD: the depths differ");
  const size_t depth = state.row_bytes(first);
  const int sign_bit = second_is_signed ? 0x80 : 0;
  auto& data = state.data;
  for (size_t m = 0; m < state.rows(destination); ++m) {
    for (size_t word = 0; word < state.row_bytes(destination); word += 4) {
      uint32_t sum = 0;
      std::memcpy(&sum, &data[destination][m][word], sizeof sum);
      for (size_t k = 0; k < depth; ++k) {
        sum += static_cast<int8_t>(data[first][m][k]) * ((data[second][k / 4][word + k % 4] ^ sign_bit) - sign_bit);
      }
      std::memcpy(&data[destination][m][word], &sum, sizeof sum);
    }
  }
}

}  // namespace lowbit::tile_model
