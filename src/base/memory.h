#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace lowbit {

constexpr size_t ceil_div(size_t value, size_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr size_t round_up(size_t value, size_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// Zeroed, page-aligned memory straight from the system. Only the pages that are touched take room, and freeing gives
/// them back at once. Large buffers ask for huge pages.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t bytes);

  std::byte* data() const { return memory_.get(); }
  size_t size() const { return memory_ ? memory_.get_deleter().bytes : 0; }

  /// Room for `count` values. Growing discards the old contents.
  template <class T>
  T* room_for(size_t count) {
    if (count * sizeof(T) > size()) {
      *this = {};
      *this = Buffer(count * sizeof(T));
    }
    return reinterpret_cast<T*>(data());
  }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(std::byte* memory) const;
  };

  std::unique_ptr<std::byte, Unmap> memory_;
};

/// Many allocations that are freed together, laid end to end so that small ones share huge pages.
class Arena {
 public:
  /// Zeroed, and aligned to a cache line.
  std::span<std::byte> allocate(size_t bytes);

 private:
  std::vector<Buffer> slabs_;
  size_t used_ = 0;
};

}  // namespace lowbit
