#include "base/float_mode.h"

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace lowbit {
namespace {

#if defined(__x86_64__)

constexpr uint64_t kStandardMode = 0x1F80;  // MXCSR with every exception masked, and nothing else set.

uint64_t get_mode() {
  return _mm_getcsr();
}
void set_mode(uint64_t mode) {
  _mm_setcsr(static_cast<unsigned>(mode));
}

#elif defined(__aarch64__)

constexpr uint64_t kStandardMode = 0;

uint64_t get_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_mode(uint64_t mode) {
  asm volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

#else

constexpr uint64_t kStandardMode = FE_TONEAREST;

uint64_t get_mode() {
  return std::fegetround();
}
void set_mode(uint64_t mode) {
  std::fesetround(static_cast<int>(mode));
}

#endif

}  // namespace

StandardFloatMode::StandardFloatMode() : host_mode_(get_mode()) {
  set_mode(kStandardMode);
}

StandardFloatMode::~StandardFloatMode() {
  set_mode(host_mode_);
}

}  // namespace lowbit
