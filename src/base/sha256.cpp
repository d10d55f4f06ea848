#include "base/sha256.h"

#include <algorithm>
#include <bit>

namespace lowbit {
namespace {

constexpr size_t kShaBlockBytes = 64;

/// The standard's constants: the first 32 bits after the point in a root of each of the first primes.
template <size_t kCount>
constexpr std::array<uint32_t, kCount> fractions_of_roots(int degree) {
  using Wide = unsigned __int128;
  std::array<uint32_t, kCount> fractions{};
  for (uint64_t number = 2, found = 0; found < kCount; ++number) {
    uint64_t divisor = 2;
    while (number % divisor != 0) ++divisor;
    if (divisor != number) continue;
    uint64_t root = 0;
    for (int bit = 36; bit >= 0; --bit) {
      const Wide tried = root | uint64_t{1} << bit;
      if (tried * tried * (degree == 3 ? tried : 1) <= Wide{number} << (32 * degree)) root |= uint64_t{1} << bit;
    }
    fractions[found++] = static_cast<uint32_t>(root);
  }
  return fractions;
}

void add_sha_block(const std::byte* block, Digest& state) {
  static constexpr auto kRounds = fractions_of_roots<64>(3);
  using std::rotr;
  std::array<uint32_t, kRounds.size()> schedule{};
  for (size_t i = 0; i < kShaBlockBytes; ++i) schedule[i / 4] = schedule[i / 4] << 8 | static_cast<uint32_t>(block[i]);
  for (size_t i = 16; i < schedule.size(); ++i) {
    const uint32_t far = schedule[i - 15];
    const uint32_t near = schedule[i - 2];
    schedule[i] = schedule[i - 16] + (rotr(far, 7) ^ rotr(far, 18) ^ far >> 3) + schedule[i - 7] +
                  (rotr(near, 17) ^ rotr(near, 19) ^ near >> 10);
  }
  Digest words = state;
  for (size_t i = 0; i < schedule.size(); ++i) {
    const auto [a, b, c, d, e, f, g, h] = words;
    const uint32_t first =
        h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + kRounds[i] + schedule[i];
    const uint32_t second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    words = {first + second, a, b, c, d + first, e, f, g};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += words[i];
}

}  // namespace

Digest sha256(std::span<const std::byte> bytes) {
  static constexpr Digest kStart = fractions_of_roots<8>(2);
  Digest state = kStart;
  const uint64_t bits = uint64_t{8} * bytes.size();
  for (; bytes.size() >= kShaBlockBytes; bytes = bytes.subspan(kShaBlockBytes)) add_sha_block(bytes.data(), state);

  // The rest is followed by a one, zeros, and the length in bits with its highest byte first.
  std::array<std::byte, 2 * kShaBlockBytes> tail{};
  *std::ranges::copy(bytes, tail.begin()).out = std::byte{0x80};
  const size_t end = bytes.size() + sizeof bits < kShaBlockBytes ? kShaBlockBytes : tail.size();
  for (size_t i = 0; i < sizeof bits; ++i) tail[end - 1 - i] = static_cast<std::byte>(bits >> (8 * i));
  for (size_t at = 0; at < end; at += kShaBlockBytes) add_sha_block(&tail[at], state);
  return state;
}

}  // namespace lowbit
