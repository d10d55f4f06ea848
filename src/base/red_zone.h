#pragma once

#include <cstddef>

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

}  // namespace lowbit::red_zone
