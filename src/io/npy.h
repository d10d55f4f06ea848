#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "base/atomic_file.h"

namespace lowbit {

/// Writes a float32 matrix as a NumPy .npy file, which appears only on `commit`.
class NpyWriter {
 public:
  NpyWriter(const std::filesystem::path& path, size_t rows, size_t columns);

  /// The next values, row after row, in pieces of any length.
  void append(std::span<const float> values);

  /// An Error unless exactly `rows * columns` values were appended.
  void commit();

 private:
  AtomicFile file_;
  size_t expected_;
  size_t written_ = 0;
};

}  // namespace lowbit
