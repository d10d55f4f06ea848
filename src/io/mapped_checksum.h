#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "base/checksum.h"

namespace lowbit {

/// Adds bytes of a Checkpoint or a MappedFile to a checksum, and releases each piece so that memory stays bounded.
template <class File>
void add_mapped(Checksum& checksum, std::span<const std::byte> bytes, const File& file) {
  constexpr size_t kPiece = size_t{8} << 20;
  for (size_t at = 0; at < bytes.size(); at += kPiece) {
    const auto piece = bytes.subspan(at, std::min(kPiece, bytes.size() - at));
    checksum.add(piece);
    file.release(piece);
  }
}

}  // namespace lowbit
