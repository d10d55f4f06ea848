#include "base/memory.h"

#include <algorithm>

#include "base/error.h"
#include "base/memory_budget.h"
#include "base/red_zone.h"
#include "os/pages.h"

namespace lowbit {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;
constexpr size_t kSmallestSlab = kHugePage;
constexpr size_t kLargestSlabShift = 6;  // Slabs double up to 128 MB.

}  // namespace

Buffer::Buffer(size_t bytes) {
  if (bytes == 0) return;
  // Linux aligns a mapping to huge pages only if its length is a multiple of one.
  if (bytes >= kHugePage) bytes = round_up(bytes, kHugePage);
  std::byte* memory =
      os::allocate_pages(bytes + red_zone::kBytes, bytes >= kHugePage ? os::PageUse::huge : os::PageUse::ordinary);
  if (memory == nullptr) {
    constexpr std::string_view kRemedy = "use a smaller model, context or batch";
    require_memory(static_cast<double>(bytes), "one more buffer", kRemedy);
    throw OutOfMemory(fmt::format("out of memory: cannot allocate {} MB more; {}", ceil_div(bytes, 1000000), kRemedy));
  }
  memory_ = {memory, Unmap{bytes}};
  red_zone::forbid(data() + bytes, red_zone::kBytes);
}

void Buffer::Unmap::operator()(std::byte* memory) const {
  red_zone::allow(memory, bytes + red_zone::kBytes);
  os::free_pages(memory, bytes + red_zone::kBytes);
}

std::span<std::byte> Arena::allocate(size_t bytes) {
  if (slabs_.empty() || used_ + bytes > slabs_.back().size()) {
    slabs_.emplace_back(std::max(bytes, kSmallestSlab << std::min(slabs_.size(), kLargestSlabShift)));
    used_ = 0;
  }
  const std::span<std::byte> memory(slabs_.back().data() + used_, bytes);
  red_zone::forbid(memory.data() + bytes, red_zone::kBytes);
  used_ += round_up(bytes, 64) + red_zone::kBytes;
  return memory;
}

}  // namespace lowbit
