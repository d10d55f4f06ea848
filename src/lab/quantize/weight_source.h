#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/mapped_file.h"
#include "io/checkpoint.h"
#include "io/npy.h"

namespace lowbit {

/// The tensors of a model, of a safetensors file on its own, or of an .npy matrix (named "weight"), as floats.
class WeightSource {
 public:
  explicit WeightSource(const std::filesystem::path& path);

  std::span<const Tensor> tensors() const { return checkpoint_ ? checkpoint_->tensors() : tensors_; }

  /// Null unless the source is a model.
  const Checkpoint* checkpoint() const { return checkpoint_ ? &*checkpoint_ : nullptr; }

  /// Whether `file` is the source, one of its parts or in its folder, under any name.
  bool includes(const std::filesystem::path& file) const;

  using RowVisitor = std::function<void(size_t row, std::span<const float> values)>;

  /// Visits the runs along a tensor's last dimension in order, releasing the pages behind. A value that is not finite
  /// is an Error that says where it is.
  void for_each_row(const Tensor& tensor, const RowVisitor& visit) const;

 private:
  void decode(const Tensor& tensor, size_t first, std::span<float> values) const;
  void release(std::span<const std::byte> bytes) const;

  std::filesystem::path path_;
  // One of these three is open.
  std::optional<Checkpoint> checkpoint_;
  std::optional<MappedFile> safetensors_;
  std::optional<NpyReader> npy_;
  std::vector<Tensor> tensors_;
};

}  // namespace lowbit
