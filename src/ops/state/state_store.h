#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/memory.h"
#include "ops/state/cache_format.h"

namespace lowbit {

/// Where a token stands.
struct Place {
  size_t sequence;
  size_t position;
};

/// The first position that `position` sees through a window; a window of 0 hides nothing.
constexpr size_t first_visible(size_t position, size_t window) {
  return window != 0 && position >= window ? position + 1 - window : 0;
}

/// Keys and values of any number of sequences. Memory comes a page at a time (one chunk of one layer) as tokens arrive,
/// and a layer with a window gives its pages back as they fall behind it. Sequences may share pages, until one of
/// them writes there.
class KvCache {
 public:
  struct Shape {
    size_t heads;
    size_t head_size;
    std::vector<size_t> windows;        ///< One per layer.
    std::vector<CacheRanges> ranges{};  ///< One per layer, or none.
  };

  KvCache(Shape shape, const Isa& isa, const CacheFormats& formats);

  const Shape& shape() const { return shape_; }
  const CacheFormats& formats() const { return formats_; }
  const CacheSide& keys() const { return keys_; }
  const CacheSide& values() const { return values_; }
  size_t padded_head() const { return round_up(shape_.head_size, kHeadBlock); }
  size_t bytes() const { return pages_made_ * page_bytes(); }
  /// Those of `bytes` that some sequence holds. The rest wait for the next tokens.
  size_t bytes_held() const { return (pages_made_ - free_pages_.size()) * page_bytes(); }
  /// How many more bytes a sequence holds, at most, while it takes `count` tokens in steps of `batch`.
  double bytes_to_extend(size_t sequence, size_t count, size_t batch) const;
  /// The same for a new sequence.
  double bytes_for(size_t length, size_t batch) const;

  size_t length(size_t sequence) const;

  /// Gives up what the sequence's next token will not see, and makes room for `count` more in every layer.
  void extend(size_t sequence, size_t count);
  /// Returns the new length: `length`, or 0 if a window has already slid past what the token there would see.
  size_t rewind(size_t sequence, size_t length);
  /// What `rewind` would return.
  size_t rewindable(size_t sequence, size_t length) const;
  /// Makes `to` the same as `from`, which is another sequence, by sharing its pages.
  void fork(size_t from, size_t to);

  /// For each layer: how many pages it has given up, in 64 bits, and then the rest, cleared past the length.
  void save(size_t sequence, const std::function<void(std::span<const std::byte>)>& write) const;
  /// Takes what a cache of the same shape, formats and layout saved of a sequence of this length. Bytes that cannot be
  /// that are an Error, and leave the sequence as it was. Running out of memory leaves it empty.
  void restore(size_t sequence, size_t length, std::span<const std::byte> saved);

  /// Threads may store different places, heads or sides at once.
  void store_key(size_t layer, Place place, size_t head, const float* key);
  void store_value(size_t layer, Place place, size_t head, const float* value);

  struct Chunk {
    std::byte* keys;
    std::byte* values;
  };
  Chunk chunk(size_t layer, size_t sequence, size_t head, size_t index) const;

 private:
  struct LayerPages {
    std::vector<std::byte*> pages;  ///< By chunk.
    size_t dropped = 0;             ///< Pages before this one have been given up.
  };
  struct Sequence {
    size_t length = 0;
    std::vector<LayerPages> layers;
  };

  size_t head_bytes() const { return keys_.chunk_bytes() + values_.chunk_bytes(); }
  size_t page_bytes() const { return shape_.heads * head_bytes(); }
  CacheRanges ranges_of(size_t layer) const { return shape_.ranges.empty() ? CacheRanges{} : shape_.ranges[layer]; }
  size_t most_pages(size_t layer, size_t length, size_t batch) const;
  void slide(Sequence& sequence);
  std::byte* take_page();
  void release_page(std::byte* page);
  void unshare(std::byte*& page);

  Shape shape_;
  CacheFormats formats_;
  CacheSide keys_;
  CacheSide values_;
  std::map<size_t, Sequence> sequences_;
  Arena arena_;
  std::vector<std::byte*> free_pages_;
  std::unordered_map<const std::byte*, size_t> other_holders_;  ///< Of shared pages only.
  size_t pages_made_ = 0;
};

}  // namespace lowbit
