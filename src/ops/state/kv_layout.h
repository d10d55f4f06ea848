#pragma once

#include <cstddef>

#include "base/memory.h"
#include "ops/state/cache_format.h"

namespace lowbit {

/// The first position that `position` attends to through a sliding window; a window of 0 hides nothing.
constexpr size_t first_visible(size_t position, size_t window) {
  return window != 0 && position >= window ? position + 1 - window : 0;
}

/// The KV cache of one attention block.
struct CacheShape {
  size_t heads;
  size_t head_size;
  size_t window = 0;  ///< How many positions a token attends to, its own included; 0 for all.
  CacheRanges ranges{};
  /// As for Gemma 4's pictures: with a window a row sees to its `visible_end` however far that is, and without one it
  /// sees nothing ahead.
  bool has_picture_mask = false;
};

/// How such a cache lies in pages. A page holds one chunk of kChunk positions: [head][keys, values].
class KvLayout {
 public:
  KvLayout(const CacheShape& shape, const CacheFormats& formats, const Isa& isa);

  const CacheShape& shape() const { return shape_; }
  const CacheSide& keys() const { return keys_; }
  const CacheSide& values() const { return values_; }
  size_t padded_head() const { return round_up(shape_.head_size, kHeadBlock); }
  size_t head_bytes() const { return keys_.chunk_bytes() + values_.chunk_bytes(); }
  size_t page_bytes() const { return shape_.heads * head_bytes(); }

  /// One head's part of a page.
  struct Chunk {
    std::byte* keys;
    std::byte* values;
  };
  Chunk chunk(std::byte* page, size_t head) const {
    return {page + head * head_bytes(), page + head * head_bytes() + keys_.chunk_bytes()};
  }

  /// `key` and `value` are [head_size], for the position `slot` of the chunk.
  void store_key(const float* key, size_t slot, const Chunk& to) const;
  void store_value(const float* value, size_t slot, const Chunk& to) const;
  /// Stores zeros at the positions from `first_slot` on.
  void clear(std::byte* page, size_t first_slot) const;

 private:
  CacheShape shape_;
  bool rotates_keys_;
  CacheSide keys_;
  CacheSide values_;
};

}  // namespace lowbit
