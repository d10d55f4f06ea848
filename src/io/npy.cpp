#include "io/npy.h"

#include "base/error.h"

namespace lowbit {

NpyWriter::NpyWriter(const std::filesystem::path& path, size_t rows, size_t columns)
    : file_(path), expected_(rows * columns) {
  using namespace std::string_view_literals;
  // Signature, version 1.0, and the length (118) of a description padded so that the data starts at byte 128.
  file_.write("\x93NUMPY\x01\x00\x76\x00"sv);
  const std::string description =
      fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}", rows, columns);
  file_.write(fmt::format("{:<117}\n", description));
}

void NpyWriter::append(std::span<const float> values) {
  file_.write(std::as_bytes(values));
  written_ += values.size();
}

void NpyWriter::commit() {
  if (written_ != expected_) fail("an .npy file of {} values was given {}", expected_, written_);
  file_.commit();
}

}  // namespace lowbit
