#include "base/read_ahead.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include <sys/mman.h>
#include <unistd.h>

namespace lowbit {
namespace {

/// Each madvise call holds a lock that mmap waits for, so the steps are small.
constexpr size_t kStepBytes = size_t{128} << 10;
#if defined(__linux__)
/// MADV_POPULATE_READ, which older headers lack. Before Linux 5.14 it does nothing, and pages come in as they are used.
/// MADV_WILLNEED would fill the page cache with single pages, which every later start is slower to map.
constexpr int kPopulateRead = 22;
#else
constexpr int kPopulateRead = MADV_WILLNEED;
#endif

void advise(std::span<const std::byte> bytes, int advice) {
  const size_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  madvise(const_cast<std::byte*>(bytes.data()) - lead, lead + bytes.size(), advice);
}

}  // namespace

ReadAhead::ReadAhead(std::shared_ptr<const MappedFile> file, std::vector<std::span<const std::byte>> parts)
    : file_(std::move(file)) {
  file_->prefer_huge_pages();
  thread_ = std::thread([this, waiting = std::move(parts)] {
    for (const std::span<const std::byte> part : waiting) touch(part);
  });
}

ReadAhead::~ReadAhead() {
  stopping_ = true;
  thread_.join();
}

void ReadAhead::touch(std::span<const std::byte> part) const {
  for (size_t at = 0; at < part.size() && !stopping_; at += kStepBytes) {
    advise(part.subspan(at, std::min(kStepBytes, part.size() - at)), kPopulateRead);
  }
}

}  // namespace lowbit
