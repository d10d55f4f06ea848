#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "base/atomic_file.h"
#include "base/mapped_file.h"

namespace lowbit {

/// A NumPy .npy file of float16, float32 or float64: versions 1 to 3, C or Fortran order, either byte order.
class NpyReader {
 public:
  explicit NpyReader(const std::filesystem::path& path);

  const std::vector<size_t>& shape() const { return shape_; }
  size_t size() const { return data_.size() / value_bytes_; }

  /// The values from index `first` on, counted with the last dimension fastest whatever the file's order.
  /// Float64 is rounded to nearest.
  void read(size_t first, std::span<float> values) const;

  /// The array as it lies in the file, and that file, for a caller that releases pages as it goes.
  std::span<const std::byte> bytes() const { return data_; }
  const MappedFile& file() const { return file_; }

 private:
  size_t fortran_position(size_t index) const;
  float value_at(size_t position) const;

  MappedFile file_;
  std::span<const std::byte> data_;
  std::vector<size_t> shape_;
  size_t value_bytes_ = 0;
  bool big_endian_ = false;
  bool fortran_order_ = false;
};

/// Writes a float32 array as a NumPy .npy file, which appears only on `commit`.
class NpyWriter {
 public:
  NpyWriter(const std::filesystem::path& path, const std::vector<size_t>& shape);
  NpyWriter(const std::filesystem::path& path, size_t rows, size_t columns) : NpyWriter(path, {rows, columns}) {}

  /// A matrix of as many rows as are appended.
  NpyWriter(const std::filesystem::path& path, size_t columns);

  /// The next values, row after row, in pieces of any length.
  void append(std::span<const float> values);

  /// An Error unless exactly the values of the shape were appended.
  void commit();

 private:
  void write_header(const std::vector<size_t>& shape);

  AtomicFile file_;
  size_t open_columns_ = 0;  ///< Set if the rows are counted on `commit`.
  size_t expected_;
  size_t written_ = 0;
};

}  // namespace lowbit
