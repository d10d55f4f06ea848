#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <thread>
#include <vector>

#include "base/mapped_file.h"

namespace lowbit {

/// Keeps a file mapped while a background thread pages in `parts` in order, ahead of their use. Readers never wait for
/// that thread.
class ReadAhead {
 public:
  ReadAhead(std::shared_ptr<const MappedFile> file, std::vector<std::span<const std::byte>> parts);
  ~ReadAhead();

 private:
  void touch(std::span<const std::byte> part) const;

  std::shared_ptr<const MappedFile> file_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace lowbit
