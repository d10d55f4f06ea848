#include "base/read_ahead.h"

#include <algorithm>
#include <utility>

namespace lowbit {
namespace {

/// On Linux each step holds a lock that mmap waits for, so the steps are small.
constexpr size_t kStepBytes = size_t{128} << 10;

}  // namespace

ReadAhead::ReadAhead(std::shared_ptr<const MappedFile> file, std::vector<std::span<const std::byte>> parts)
    : file_(std::move(file)) {
  if (!os::Mapping::is_lazy()) return;
  file_->prefer_huge_pages();
  thread_ = std::thread([this, waiting = std::move(parts)] {
    for (const std::span<const std::byte> part : waiting) touch(part);
  });
}

ReadAhead::~ReadAhead() {
  stopping_ = true;
  if (thread_.joinable()) thread_.join();
}

void ReadAhead::touch(std::span<const std::byte> part) const {
  for (size_t at = 0; at < part.size() && !stopping_; at += kStepBytes) {
    file_->populate(part.subspan(at, std::min(kStepBytes, part.size() - at)));
  }
}

}  // namespace lowbit
