#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/error.h"

namespace lowbit {

static_assert(std::endian::native == std::endian::little, "model files are read in place");

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Thrown when the bytes end inside the header, which may parse once more of the file is available.
class TruncatedHeader : public Error {
 public:
  using Error::Error;
};

/// A cursor over a file's header. Reading past the end is a TruncatedHeader; past `limit`, an Error that gives the
/// limit.
class ByteReader {
 public:
  ByteReader(std::span<const std::byte> bytes, std::string_view origin, size_t limit = SIZE_MAX)
      : bytes_(bytes), origin_(origin), limit_(limit) {}

  std::string_view origin() const { return origin_; }
  size_t position() const { return position_; }
  std::span<const std::byte> since(size_t start) const { return bytes_.subspan(start, position_ - start); }

  /// Checks that `count` items of `item_bytes` each can still follow.
  void require(uint64_t count, size_t item_bytes) const {
    if (count > (bytes_.size() - position_) / item_bytes) {
      throw TruncatedHeader(fmt::format("{} is truncated: it ends inside its header, after {} bytes; download it again",
                                        origin_, bytes_.size()));
    }
    if (count * item_bytes > limit_ - position_) fail("{} has a header over the limit of {} bytes", origin_, limit_);
  }

  std::span<const std::byte> take(uint64_t count, size_t item_bytes = 1) {
    require(count, item_bytes);
    const auto taken = bytes_.subspan(position_, count * item_bytes);
    position_ += taken.size();
    return taken;
  }

  template <class Number>
  Number read() {
    Number number;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }

  /// A 64-bit length, then that many bytes.
  std::string_view read_string() { return as_text(take(read<uint64_t>())); }

 private:
  std::span<const std::byte> bytes_;
  std::string_view origin_;
  size_t limit_;
  size_t position_ = 0;
};

}  // namespace lowbit
