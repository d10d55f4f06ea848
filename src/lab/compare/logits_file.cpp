#include "lab/compare/logits_file.h"

#include "base/error.h"

namespace lowbit {

LogitsFile::LogitsFile(const std::filesystem::path& folder, size_t count)
    : file_(folder, "keep the baseline's logits", "; set LOWBIT_CACHE to another folder") {
  const size_t bytes = count * sizeof(float);
  if (const auto room = std::filesystem::space(folder).available; room < bytes) {
    fail("the baseline's logits take {} MB and {} has {} MB free; lower --chunks, or set LOWBIT_CACHE", bytes / 1000000,
         folder.string(), room / 1000000);
  }
}

std::span<const float> LogitsFile::read(size_t count) {
  buffer_.resize(count);
  file_.read(std::as_writable_bytes(std::span(buffer_)));
  return buffer_;
}

}  // namespace lowbit
