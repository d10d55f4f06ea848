#include "lab/quantize/scratch.h"

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>

#include <unistd.h>

#include "base/error.h"

namespace lowbit {

ScratchFile::ScratchFile(std::filesystem::path folder, const char* task, const char* advice)
    : folder_(std::move(folder)), task_(task), advice_(advice) {
  std::string name = folder_ / "lowbit-XXXXXX";
  const int descriptor = mkstemp(name.data());
  require(descriptor >= 0);
  unlink(name.c_str());
  file_.reset(fdopen(descriptor, "w+b"));
  require(file_ != nullptr);
}

void ScratchFile::write(std::span<const std::byte> bytes) {
  require(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  size_ += bytes.size();
}

MappedFile ScratchFile::map() {
  require(std::fflush(file_.get()) == 0);
  return {fileno(file_.get()), 0, size_};
}

void ScratchFile::rewind() {
  require(std::fseek(file_.get(), 0, SEEK_SET) == 0);
}

void ScratchFile::read(std::span<std::byte> bytes) {
  require(std::fread(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

void ScratchFile::require(bool succeeded) const {
  if (!succeeded)
    fail("cannot {} in {}: {}{}", task_, folder_.native(), std::generic_category().message(errno), advice_);
}

}  // namespace lowbit
