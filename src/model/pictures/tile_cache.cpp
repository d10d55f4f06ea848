#include "model/pictures/tile_cache.h"

#include <algorithm>
#include <utility>

namespace lowbit {
namespace {

constexpr size_t kMostRememberedBytes = size_t{64} << 20;
constexpr size_t kMostRememberedTiles = 512;

}  // namespace

TileVectors TileCache::recall(const std::string& scope, const Digest& hash) {
  const auto found = std::ranges::find_if(
      remembered_, [&](const Remembered& tile) { return tile.scope == scope && tile.hash == hash; });
  if (found == remembered_.end()) return nullptr;
  remembered_.splice(remembered_.end(), remembered_, found);
  return found->vectors;
}

void TileCache::remember(const std::string& scope, const Digest& hash, TileVectors vectors) {
  remembered_bytes_ += vectors->size() * sizeof(float);
  remembered_.push_back({scope, hash, std::move(vectors)});
  while ((remembered_bytes_ > kMostRememberedBytes && remembered_.size() > 1) ||
         remembered_.size() > kMostRememberedTiles) {
    remembered_bytes_ -= remembered_.front().vectors->size() * sizeof(float);
    remembered_.pop_front();
  }
}

}  // namespace lowbit
