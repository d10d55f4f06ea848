#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "ops/linear.h"

namespace lowbit {

/// How attention rounds.
struct CacheFormats {
  const Format* keys;
  const Format* values;
  /// When null, they meet keys as activations meet weights by default.
  const Format* queries = nullptr;
  bool rotates_keys = false;  ///< By `hadamard_rotate`, and queries with them, before either is rounded.

  /// `kv` is a format, or that of keys, a comma and that of values. `queries` may be empty. A format that cannot
  /// serve is an Error that lists those that can.
  static CacheFormats named(std::string_view kv, std::string_view queries = {}, bool rotates_keys = false);

  /// Whether queries become int8 though no format was named for them.
  bool rounds_queries_by_default() const;

  /// As `named` takes it.
  std::string kv_name() const;
};

/// The largest magnitudes that calibration saw in one layer's keys and values.
struct CacheRanges {
  std::optional<float> keys;
  std::optional<float> values;
};

/// How the keys of a cache, or its values, are stored and read.
class CacheSide {
 public:
  enum class Of { keys, values };

  CacheSide(Of side, const CacheFormats& formats, size_t head_size, const Isa& isa);

  /// Of one head.
  size_t chunk_bytes() const { return chunk_bytes_; }
  /// Scores keys, or weighs values. Null for keys whose chunks are packed matrices, which are multiplied as such.
  ChunkKernel reader() const { return reader_; }
  PackedMatrix matrix(const std::byte* chunk) const { return {format_, layout_, kChunk, head_size_, chunk}; }

  /// An Error if the format needs a range and there is none.
  void check_range(std::optional<float> range) const;
  void store(const float* head, std::optional<float> range, size_t slot, std::byte* chunk) const;

  /// A chunk for the reader, with the one that is read after it.
  CachedChunk before(const std::byte* chunk, const std::byte* next, size_t streams) const {
    return {chunk, chunk_bytes_, format_->has_row_scale(), next, streams};
  }

 private:
  const Format* format_;
  size_t head_size_;
  size_t chunk_bytes_ = 0;
  ChunkKernel reader_ = nullptr;
  CacheKernels::Store store_ = nullptr;  ///< Null where a chunk is a packed matrix,
  Layout layout_{};                      ///< in this layout.
};

}  // namespace lowbit
