#include "base/read_ahead.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include <sys/mman.h>
#include <unistd.h>

namespace lowbit {
namespace {

/// Linux cuts a request short at the device's read-ahead window, which is seldom smaller than this.
constexpr size_t kRequestBytes = size_t{128} << 10;

}  // namespace

ReadAhead::ReadAhead(std::shared_ptr<const MappedFile> file, std::vector<std::span<const std::byte>> parts)
    : file_(std::move(file)), thread_([this, waiting = std::move(parts)] {
        for (const std::span<const std::byte> part : waiting) request(part);
      }) {}

ReadAhead::~ReadAhead() {
  stopping_ = true;
  thread_.join();
}

void ReadAhead::request(std::span<const std::byte> part) const {
  const size_t lead = reinterpret_cast<uintptr_t>(part.data()) % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  std::byte* pages = const_cast<std::byte*>(part.data()) - lead;
  const size_t size = lead + part.size();
  for (size_t at = 0; at < size && !stopping_; at += kRequestBytes) {
    madvise(pages + at, std::min(kRequestBytes, size - at), MADV_WILLNEED);
  }
}

}  // namespace lowbit
