#include "os/mapping.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <system_error>

#include <unistd.h>

#include "os/posix/errors.h"

namespace lowbit::os {
namespace {

/// A copy lies as far from a multiple of this as it does in its file, so what is aligned there stays aligned.
constexpr size_t kCopyAlignment = 4096;
/// A file system that is written in JavaScript makes a temporary copy of each piece that is read.
constexpr size_t kPieceBytes = size_t{16} << 20;

std::error_code read_at(const File& file, uint64_t offset, std::span<std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(file.descriptor(), &bytes[done], std::min(bytes.size() - done, kPieceBytes),
                                static_cast<off_t>(offset + done));
    if (count <= 0) return count < 0 ? last_error() : std::make_error_code(std::errc::io_error);
    done += count;
  }
  return {};
}

}  // namespace

/// WebAssembly cannot map a file, so this is a copy.
struct Mapping::View {
  ~View() { std::free(copy); }

  void* copy = nullptr;
};

Mapping::Mapping(const File& file, uint64_t offset, size_t length, std::error_code& error) {
  const auto view = std::make_shared<View>();
  const size_t lead = offset % kCopyAlignment;
  if (length > SIZE_MAX - lead || posix_memalign(&view->copy, kCopyAlignment, lead + length) != 0) {
    error = std::make_error_code(std::errc::not_enough_memory);
    return;
  }
  const std::span bytes(static_cast<std::byte*>(view->copy) + lead, length);
  error = read_at(file, offset, bytes);
  if (error) return;
  view_ = view;
  bytes_ = bytes;
}

bool Mapping::is_lazy() {
  return false;
}

bool Mapping::has_lost_pages() const {
  return false;
}

void Mapping::prefer_huge_pages() const {}

void Mapping::populate(std::span<const std::byte> /*part*/) const {}

void Mapping::release(std::span<const std::byte> /*part*/) const {}

}  // namespace lowbit::os
