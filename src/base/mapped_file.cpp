#include "base/mapped_file.h"

#include <algorithm>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/memory_budget.h"

namespace lowbit {
namespace {

void require_success(std::error_code error, std::string_view verb, std::string_view name) {
  if (error) fail("cannot {} {}: {}", verb, name, error.message());
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) : name_(path.string()) {
  std::error_code error;
  os::File file = os::File::open_to_read(path, error);
  require_success(error, "open", name_);
  adopt(std::move(file));
  map(stamp_when_mapped_.size);
}

MappedFile::MappedFile(int descriptor, uint64_t offset, uint64_t length)
    : name_(fmt::format("descriptor {}", descriptor)), offset_(offset) {
  std::error_code error;
  os::File file = os::File::duplicate(descriptor, error);
  require_success(error, "read", name_);
  adopt(std::move(file));
  if (const uint64_t size = stamp_when_mapped_.size; offset > size || length > size - offset) {
    fail("{} is truncated: it has {} bytes, too few for {} at offset {}", name_, size, length, offset);
  }
  map(length);
}

void MappedFile::adopt(os::File file) {
  file_ = std::move(file);
  if (!file_.is_regular()) fail("{} is not a regular file; a folder, pipe or device will not do here", name_);
  stamp_when_mapped_ = stamp();
}

void MappedFile::map(uint64_t length) {
  if (length == 0) return;
  std::error_code error = std::make_error_code(std::errc::not_enough_memory);
  if (std::in_range<size_t>(length)) mapping_ = os::Mapping(file_, offset_, static_cast<size_t>(length), error);
  if (error == std::errc::not_enough_memory) {
    const bool is_lazy = os::Mapping::is_lazy();
    require_room(is_lazy ? os::address_room() : memory_room(), static_cast<double>(length),
                 fmt::format("mapping {}", name_), is_lazy ? "raise that limit" : "use a smaller model");
  }
  require_success(error, "map", name_);
  slack_ = red_zone::Forbidden(mapping_.slack());
}

os::FileStamp MappedFile::stamp() const {
  std::error_code error;
  const os::FileStamp stamp = file_.stamp(error);
  require_success(error, "read", name_);
  return stamp;
}

void MappedFile::expect_unchanged() const {
  const os::FileStamp now = stamp();
  if (has_lost_pages() || now.size != stamp_when_mapped_.size || now.modified != stamp_when_mapped_.modified) {
    fail_changed();
  }
}

void MappedFile::fail_changed() const {
  // A server's clients see this message, so it leaves out the folder.
  fail("{} was overwritten, or became unreadable, while in use; load it again, and replace such a file with mv, not cp",
       std::filesystem::path(name_).filename().string());
}

void MappedFile::release(std::span<const std::byte> part) const {
  const size_t at = reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(bytes().data());
  if (!part.empty() && at < bytes().size()) mapping_.release(part.first(std::min(part.size(), bytes().size() - at)));
}

}  // namespace lowbit
