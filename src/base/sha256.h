#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace lowbit {

/// The eight words of a SHA-256 hash, in the order in which it is written.
using Digest = std::array<uint32_t, 8>;

/// As FIPS 180-4 defines it. Unlike a Checksum, nobody can make two inputs share it.
Digest sha256(std::span<const std::byte> bytes);

}  // namespace lowbit
