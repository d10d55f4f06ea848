#include "lab/quantize/scratch.h"

#include <utility>

#include "base/error.h"

namespace lowbit {

ScratchFile::ScratchFile(std::filesystem::path folder, const char* task, const char* advice)
    : folder_(std::move(folder)), task_(task), advice_(advice) {
  std::error_code error;
  file_ = os::File::create_unnamed(folder_, error);
  require(error);
}

void ScratchFile::write(std::span<const std::byte> bytes) {
  require(file_.write(bytes));
  size_ += bytes.size();
}

MappedFile ScratchFile::map() {
  return {file_.descriptor(), 0, size_};
}

void ScratchFile::rewind() {
  require(file_.rewind());
}

void ScratchFile::read(std::span<std::byte> bytes) {
  std::error_code error;
  if (file_.read(bytes, error) != bytes.size()) require(error ? error : std::make_error_code(std::errc::io_error));
}

void ScratchFile::require(std::error_code error) const {
  if (error) fail("cannot {} in {}: {}{}", task_, folder_.string(), error.message(), advice_);
}

}  // namespace lowbit
