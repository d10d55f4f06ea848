#include "compare/logits_file.h"

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>

#include <unistd.h>

#include "base/error.h"

namespace lowbit {

LogitsFile::LogitsFile(std::filesystem::path folder, size_t count) : folder_(std::move(folder)) {
  const size_t bytes = count * sizeof(float);
  if (const auto room = std::filesystem::space(folder_).available; room < bytes) {
    fail("the baseline's logits take {} MB and {} has {} MB free; lower --chunks, or set LOWBIT_CACHE", bytes / 1000000,
         folder_.native(), room / 1000000);
  }
  std::string name = folder_ / "logits-XXXXXX";
  const int descriptor = mkstemp(name.data());
  require(descriptor >= 0);
  unlink(name.c_str());
  file_.reset(fdopen(descriptor, "w+b"));
  require(file_ != nullptr);
}

void LogitsFile::append(std::span<const float> logits) {
  require(std::fwrite(logits.data(), sizeof(float), logits.size(), file_.get()) == logits.size());
}

void LogitsFile::rewind() {
  require(std::fseek(file_.get(), 0, SEEK_SET) == 0);
}

std::span<const float> LogitsFile::read(size_t count) {
  buffer_.resize(count);
  require(std::fread(buffer_.data(), sizeof(float), count, file_.get()) == count);
  return buffer_;
}

void LogitsFile::require(bool succeeded) const {
  if (succeeded) return;
  fail("cannot keep the baseline's logits in {}: {}; set LOWBIT_CACHE to another folder", folder_.native(),
       std::generic_category().message(errno));
}

}  // namespace lowbit
