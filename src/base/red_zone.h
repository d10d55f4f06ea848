#pragma once

#include <cstddef>
#include <span>
#include <utility>

#if defined(__SANITIZE_ADDRESS__)
#define LOWBIT_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define LOWBIT_ASAN
#endif
#endif

#if defined(LOWBIT_ASAN)
#include <sanitizer/asan_interface.h>
#endif

// AddressSanitizer knows the bounds of what malloc gives, but must be told those of what we map ourselves.
namespace lowbit::red_zone {

#if defined(LOWBIT_ASAN)
/// The unused bytes to leave after an allocation.
inline constexpr size_t kBytes = 4096;

inline void forbid(const std::byte* start, size_t bytes) {
  ASAN_POISON_MEMORY_REGION(start, bytes);
}
inline void allow(const std::byte* start, size_t bytes) {
  ASAN_UNPOISON_MEMORY_REGION(start, bytes);
}
#else
inline constexpr size_t kBytes = 0;

inline void forbid(const std::byte* /*start*/, size_t /*bytes*/) {}
inline void allow(const std::byte* /*start*/, size_t /*bytes*/) {}
#endif

/// Forbids some bytes for as long as it lives.
class Forbidden {
 public:
  explicit Forbidden(std::span<const std::byte> bytes = {}) : bytes_(bytes) { forbid(bytes.data(), bytes.size()); }
  Forbidden(Forbidden&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Forbidden& operator=(Forbidden&& other) noexcept {
    allow(bytes_.data(), bytes_.size());
    bytes_ = std::exchange(other.bytes_, {});
    return *this;
  }
  ~Forbidden() { allow(bytes_.data(), bytes_.size()); }

 private:
  std::span<const std::byte> bytes_;
};

}  // namespace lowbit::red_zone
