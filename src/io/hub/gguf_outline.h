#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "io/checkpoint.h"
#include "io/hub/client.h"

namespace lowbit::hub {

/// A GGUF model on the hub, in a form that the loader can check before the download. Each part is a sparse mapping of
/// the file's full size, so offsets and sizes are checked as usual, but only its header is fetched or takes memory.
class GgufOutline {
 public:
  /// Null if the process cannot reserve that much address space.
  static std::unique_ptr<GgufOutline> fetch(Client& client, std::span<const RemoteFile> parts);

  const std::set<uint32_t>& tensor_types() const { return tensor_types_; }

  /// Matrices read as zeros. Scales and RoPE's divisors, which may not be zero, read as ones.
  Checkpoint open(std::string_view name, Parts parts);

 private:
  struct Unmap {
    size_t size;
    void operator()(std::byte* image) const;
  };

  std::vector<std::unique_ptr<std::byte, Unmap>> images_;
  std::set<uint32_t> tensor_types_;
};

}  // namespace lowbit::hub
