#include "base/mapped_file.h"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/memory_budget.h"
#include "base/red_zone.h"

namespace lowbit {
namespace {

struct ScopedDescriptor {
  int number;
  ~ScopedDescriptor() {
    if (number >= 0) close(number);
  }
};

[[noreturn]] void fail_to(std::string_view verb, std::string_view name) {
  fail("cannot {} {}: {}", verb, name, std::generic_category().message(errno));
}

size_t page_size() {
  return static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

size_t rest_of_page(size_t end) {
  return round_up(end, page_size()) - end;
}

uint64_t regular_file_size(int descriptor, std::string_view name) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) fail_to("read", name);
  if (!S_ISREG(status.st_mode)) fail("{} is not a regular file; a folder, pipe or device will not do here", name);
  return static_cast<uint64_t>(status.st_size);
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  const std::string& name = path.native();
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const ScopedDescriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (file.number < 0) fail_to("open", name);
  map(file.number, 0, regular_file_size(file.number, name), name);
}

MappedFile::MappedFile(int descriptor, uint64_t offset, uint64_t length) {
  const std::string name = fmt::format("descriptor {}", descriptor);
  const uint64_t size = regular_file_size(descriptor, name);
  if (offset > size || length > size - offset) {
    fail("{} is truncated: it has {} bytes, too few for {} at offset {}", name, size, length, offset);
  }
  map(descriptor, offset, length, name);
}

void MappedFile::map(int descriptor, uint64_t offset, uint64_t length, std::string_view name) {
  if (length == 0) return;
  const size_t lead = offset % page_size();
  void* pages = mmap(nullptr, lead + length, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  if (pages == MAP_FAILED && errno == ENOMEM) {
    require_room(address_room(), static_cast<double>(length), fmt::format("mapping {}", name), "raise that limit");
    errno = ENOMEM;
  }
  if (pages == MAP_FAILED) fail_to("map", name);
  pages_ = {static_cast<std::byte*>(pages), Unmap{lead + length}};
  bytes_ = {pages_.get() + lead, length};
  red_zone::forbid(pages_.get() + lead + length, rest_of_page(lead + length));
}

void MappedFile::Unmap::operator()(std::byte* pages) const {
  red_zone::allow(pages + size, rest_of_page(size));
  munmap(pages, size);
}

void MappedFile::release(std::span<const std::byte> part) const {
  const auto base = reinterpret_cast<uintptr_t>(pages_.get());
  const uintptr_t limit = base + pages_.get_deleter().size;
  const auto first = reinterpret_cast<uintptr_t>(part.data());
  if (part.empty() || first < base || first >= limit) return;

  // One fault also maps its neighbours (fault-around, large folios), including those already released, but never
  // beyond its own page table. Dropping whole tables therefore undoes all that reading `part` brought in.
  const size_t table_span = page_size() / sizeof(uint64_t) * page_size();
  const uintptr_t begin = std::max(base, first / table_span * table_span);
  const uintptr_t end = std::min(limit, (first + part.size() + table_span - 1) / table_span * table_span);
  madvise(pages_.get() + (begin - base), end - begin, MADV_DONTNEED);
}

}  // namespace lowbit
