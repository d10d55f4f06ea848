#include "io/hub/gguf_outline.h"

#include <algorithm>
#include <cstring>

#include "io/byte_reader.h"
#include "io/gguf_header.h"
#include "os/pages.h"

namespace lowbit::hub {
namespace {

/// Each further request doubles what has been read. A vocabulary of 150,000 tokens takes about 6 MB.
constexpr size_t kFirstHeaderRequest = size_t{256} << 10;

/// Reads into `image` until that holds the whole header, within `limit` bytes.
GgufHeader fetch_header(Client& client, const RemoteFile& file, std::byte* image, size_t limit) {
  const auto store = [&](uint64_t offset, std::string_view bytes) {
    std::memcpy(image + offset, bytes.data(), bytes.size());
  };
  for (size_t have = 0;;) {
    if (have == limit) fail("{} takes the model's headers over the limit of {} bytes", file.path, kMaxGgufHeaderBytes);
    const size_t end = std::min<uint64_t>({std::max(2 * have, kFirstHeaderRequest), limit, file.size});
    if (end > have) client.read(file, have, end, store);
    have = end;
    try {
      GgufHeader header = read_gguf_header({image, have}, file.path);
      // A tensor that was half read could look damaged.
      std::fill(image + header.bytes.size(), image + have, std::byte{});
      return header;
    } catch (const TruncatedHeader&) {
      if (have == file.size) throw;
    }
  }
}

}  // namespace

void GgufOutline::Unmap::operator()(std::byte* image) const {
  os::free_pages(image, std::max<size_t>(size, 1));
}

std::unique_ptr<GgufOutline> GgufOutline::fetch(Client& client, std::span<const RemoteFile> parts) {
  auto outline = std::make_unique<GgufOutline>();
  size_t header_room = kMaxGgufHeaderBytes;
  for (const RemoteFile& part : parts) {
    std::byte* image = os::allocate_pages(std::max<size_t>(part.size, 1), os::PageUse::sparse);
    if (image == nullptr) return nullptr;
    outline->images_.emplace_back(image, Unmap{part.size});
    const GgufHeader header = fetch_header(client, part, image, header_room);
    header_room -= header.bytes.size();
    for (const GgufTensorInfo& tensor : header.tensors) outline->tensor_types_.insert(tensor.type);
  }
  return outline;
}

Checkpoint GgufOutline::open(std::string_view name, Parts parts) {
  constexpr size_t kLongestList = 4096;
  std::vector<std::span<const std::byte>> files;
  files.reserve(images_.size());
  for (const auto& image : images_) files.emplace_back(image.get(), image.get_deleter().size);
  Checkpoint checkpoint(files, name, parts);
  const std::vector<float> ones(kLongestList, 1);
  for (const Tensor& tensor : checkpoint.tensors()) {
    const size_t count = tensor.shape.empty() ? 1 : tensor.shape[0];
    if (tensor.shape.size() > 1 || count > kLongestList || !tensor.format->is_float()) continue;
    tensor.format->encode(ones.data(), count, const_cast<std::byte*>(tensor.bytes.data()));
  }
  return checkpoint;
}

}  // namespace lowbit::hub
