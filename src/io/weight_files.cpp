#include "io/weight_files.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/memory.h"
#include "io/printable.h"

namespace lowbit {
namespace {

// Low enough that the sum of all the sizes in a header cannot overflow either.
constexpr size_t kMaxValues = std::min<uint64_t>(uint64_t{1} << 40, SIZE_MAX / sizeof(float));

void check_room(const Extent& extent, uint64_t next_offset, size_t alignment, std::string_view origin) {
  const uint64_t room = next_offset - extent.offset;
  if (room == round_up(extent.size, alignment)) return;
  const Tensor& tensor = *extent.tensor;
  fail(
      "{} is damaged or uses another layout of {}: tensor {} takes {} bytes but {} after {}; download or convert it "
      "again",
      origin, tensor.type_name, printable(tensor.name), extent.size,
      room < extent.size ? "overlaps the next" : "its place ends", room);
}

}  // namespace

MappedFile map_shard(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) {
    fail("missing shard {}; download every part of the model into the same folder", path.string());
  }
  return MappedFile(path);
}

size_t count_values(const Tensor& tensor, std::string_view origin) {
  size_t count = 1;
  bool is_empty = false;
  for (const size_t dimension : tensor.shape) {
    if (dimension > kMaxValues / count) {
      fail("{} is damaged: tensor {} is impossibly large; download it again", origin, printable(tensor.name));
    }
    count *= std::max<size_t>(dimension, 1);
    is_empty |= dimension == 0;
  }
  return is_empty ? 0 : count;
}

void place_tensors(std::vector<Extent> extents, std::span<const std::byte> file, size_t data_offset, size_t alignment,
                   std::string_view origin) {
  if (extents.empty()) return;
  std::sort(extents.begin(), extents.end(),
            [](const Extent& a, const Extent& b) { return std::tie(a.offset, a.size) < std::tie(b.offset, b.size); });
  if (extents[0].offset != 0) fail("{} is damaged: no tensor is at the start of its data; download it again", origin);
  for (size_t i = 0; i + 1 < extents.size(); ++i) check_room(extents[i], extents[i + 1].offset, alignment, origin);

  const Extent& last = extents.back();
  const uint64_t end = data_offset + last.offset + last.size;
  if (file.size() < end) fail("{} is truncated: it has {} of {} bytes; download it again", origin, file.size(), end);
  // Writers differ on whether the last tensor is padded.
  if (file.size() > round_up(end, alignment)) check_room(last, file.size() - data_offset, alignment, origin);

  for (const Extent& extent : extents) extent.tensor->bytes = file.subspan(data_offset + extent.offset, extent.size);
}

}  // namespace lowbit
