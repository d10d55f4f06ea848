#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "io/tensor.h"

namespace lowbit {

/// A matrix, however its file stores it, read as rows of trits with one scale each: the format `formats::kTernary`.
class TernaryRows {
 public:
  /// Values that are ternary as they stand: floats, or the blocks of a format of one or two bits. `scale` multiplies
  /// them.
  static TernaryRows stored(const Tensor& tensor, float scale = 1);
  /// Hugging Face's bytes, which each hold a trit of four rows that are a quarter of the matrix apart.
  static TernaryRows packed(const Tensor& tensor, float scale);
  /// The float weights that BitNet trains, which it rounds to trits against their mean magnitude whenever it runs.
  static TernaryRows rounded(const Tensor& tensor, float mean_magnitude);

  /// Fills `plain` and returns true if the row is of this kind, so exactly that its bytes can be made again from it.
  bool read(size_t row, std::span<std::byte> plain) const;

  /// The tensor's bytes that some rows come from, roughly, for giving back their pages.
  std::span<const std::byte> bytes_under(size_t first_row, size_t rows) const;

 private:
  enum class Storage { blocks, floats, packed, master };

  TernaryRows(const Tensor& tensor, Storage storage, float scale)
      : tensor_(&tensor), storage_(storage), scale_(scale) {}

  const Tensor* tensor_;
  Storage storage_;
  float scale_;
};

/// The inverse of reading `stored` blocks: plain rows of trits, in order, become the same bytes again.
class TernaryBlocks {
 public:
  TernaryBlocks(const Format& format, size_t inputs) : format_(format), inputs_(inputs) {}

  /// Takes whole rows, and gives the blocks that they complete.
  std::vector<std::byte> raise(std::span<const std::byte> plain_rows);

 private:
  const Format& format_;
  size_t inputs_;
  Group group_{};
  size_t filled_ = 0;
};

}  // namespace lowbit
