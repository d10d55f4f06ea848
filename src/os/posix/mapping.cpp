#include "os/mapping.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <system_error>

#include <sys/mman.h>
#include <unistd.h>

#include "os/posix/errors.h"
#include "os/posix/truncation_guard.h"

namespace lowbit::os {
namespace {

#if defined(__linux__)
/// MADV_POPULATE_READ, which older headers lack. Before Linux 5.14 it does nothing, and pages come in as they are used.
/// MADV_WILLNEED would fill the page cache with single pages, which every later start is slower to map.
constexpr int kPopulateRead = 22;
#else
constexpr int kPopulateRead = MADV_WILLNEED;
#endif

size_t page_size() {
  return static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

struct Mapping::View {
  explicit View(std::span<std::byte> mapped) : pages(mapped), guard(mapped) {}
  ~View() {
    guard = {};
    munmap(pages.data(), pages.size());
  }

  /// Advises on `part`, widened to multiples of `span` but not beyond the mapping.
  void advise(std::span<const std::byte> part, size_t span, int advice) const {
    const auto base = reinterpret_cast<uintptr_t>(pages.data());
    const auto first = reinterpret_cast<uintptr_t>(part.data());
    const uintptr_t begin = std::max(base, first / span * span);
    const uintptr_t end = std::min(base + pages.size(), (first + part.size() + span - 1) / span * span);
    madvise(pages.data() + (begin - base), end - begin, advice);
  }

  std::span<std::byte> pages;
  TruncationGuard guard;
};

Mapping::Mapping(const File& file, uint64_t offset, size_t length, std::error_code& error) {
  const size_t lead = offset % page_size();
  void* pages =
      mmap(nullptr, lead + length, PROT_READ, MAP_PRIVATE, file.descriptor(), static_cast<off_t>(offset - lead));
  error = pages == MAP_FAILED ? last_error() : std::error_code();
  if (error) return;
  view_ = std::make_shared<View>(std::span(static_cast<std::byte*>(pages), lead + length));
  bytes_ = view_->pages.subspan(lead);
  slack_ = {bytes_.data() + length, (0 - (lead + length)) % page_size()};
}

bool Mapping::is_lazy() {
  return true;
}

bool Mapping::has_lost_pages() const {
  return view_ && view_->guard.has_lost_pages();
}

void Mapping::prefer_huge_pages() const {
#if defined(MADV_HUGEPAGE)
  if (view_) view_->advise(bytes_, page_size(), MADV_HUGEPAGE);
#endif
}

void Mapping::populate(std::span<const std::byte> part) const {
  view_->advise(part, page_size(), kPopulateRead);
}

void Mapping::release(std::span<const std::byte> part) const {
  // One fault also maps its neighbours (fault-around, large folios), including those already released, but never
  // beyond its own page table. Dropping whole tables therefore undoes all that reading `part` brought in.
  view_->advise(part, page_size() / sizeof(uint64_t) * page_size(), MADV_DONTNEED);
}

}  // namespace lowbit::os
