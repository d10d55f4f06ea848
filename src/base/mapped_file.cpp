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

[[noreturn]] void fail_to(std::string_view verb, std::string_view name) {
  fail("cannot {} {}: {}", verb, name, std::generic_category().message(errno));
}

size_t page_size() {
  return static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

size_t rest_of_page(size_t end) {
  return round_up(end, page_size()) - end;
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : name_(path.native()) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_to("open", name_);
  adopt(descriptor);
  map(stamp_when_mapped_.size);
}

MappedFile::MappedFile(int descriptor, uint64_t offset, uint64_t length)
    : name_(fmt::format("descriptor {}", descriptor)), offset_(offset) {
  adopt(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (const uint64_t size = stamp_when_mapped_.size; offset > size || length > size - offset) {
    fail("{} is truncated: it has {} bytes, too few for {} at offset {}", name_, size, length, offset);
  }
  map(length);
}

void MappedFile::adopt(int descriptor) {
  descriptor_ = OwnedDescriptor(descriptor);
  struct stat status = {};
  if (descriptor < 0 || fstat(descriptor, &status) != 0) fail_to("read", name_);
  if (!S_ISREG(status.st_mode)) fail("{} is not a regular file; a folder, pipe or device will not do here", name_);
  stamp_when_mapped_ = stamp();
}

void MappedFile::map(uint64_t length) {
  if (length == 0) return;
  const size_t lead = offset_ % page_size();
  const auto start = static_cast<off_t>(offset_ - lead);
  void* pages = mmap(nullptr, lead + length, PROT_READ, MAP_PRIVATE, descriptor_.get(), start);
  if (pages == MAP_FAILED && errno == ENOMEM) {
    require_room(address_room(), static_cast<double>(length), fmt::format("mapping {}", name_), "raise that limit");
    errno = ENOMEM;
  }
  if (pages == MAP_FAILED) fail_to("map", name_);
  pages_ = {static_cast<std::byte*>(pages), Unmap{lead + length}};
  guard_ = TruncationGuard({pages_.get(), lead + length});
  bytes_ = {pages_.get() + lead, length};
  red_zone::forbid(pages_.get() + lead + length, rest_of_page(lead + length));
}

void MappedFile::Unmap::operator()(std::byte* pages) const {
  red_zone::allow(pages + size, rest_of_page(size));
  munmap(pages, size);
}

FileStamp MappedFile::stamp() const {
  const std::optional<FileStamp> stamp = FileStamp::of(descriptor_.get());
  if (!stamp) fail_to("read", name_);
  return *stamp;
}

void MappedFile::expect_unchanged() const {
  const FileStamp now = stamp();
  if (has_lost_pages() || now.size != stamp_when_mapped_.size || now.modified != stamp_when_mapped_.modified) {
    fail_changed();
  }
}

void MappedFile::fail_changed() const {
  // A server's clients see this message, so it leaves out the folder.
  fail("{} was overwritten, or became unreadable, while in use; load it again, and replace such a file with mv, not cp",
       std::filesystem::path(name_).filename().native());
}

void MappedFile::prefer_huge_pages() const {
#if defined(MADV_HUGEPAGE)
  madvise(pages_.get(), pages_.get_deleter().size, MADV_HUGEPAGE);
#endif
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
