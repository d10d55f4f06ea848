#include "base/read_ahead.h"

#include <utility>

namespace lowbit {
namespace {

constexpr size_t kSmallestPage = 4096;

}  // namespace

ReadAhead::ReadAhead(std::shared_ptr<const MappedFile> file, std::vector<std::span<const std::byte>> parts)
    : file_(std::move(file)), thread_([this, waiting = std::move(parts)] {
        for (const std::span<const std::byte> part : waiting) touch(part);
      }) {}

ReadAhead::~ReadAhead() {
  stopping_ = true;
  thread_.join();
}

/// MADV_WILLNEED would fill the page cache with single pages, which every later start is slower to map.
void ReadAhead::touch(std::span<const std::byte> part) const {
  const volatile std::byte* bytes = part.data();
  for (size_t at = 0; at < part.size() && !stopping_; at += kSmallestPage) {
    [[maybe_unused]] const std::byte first = bytes[at];
  }
}

}  // namespace lowbit
