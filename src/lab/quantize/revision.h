#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"
#include "lab/quantize/model_reader.h"
#include "lab/quantize/scratch.h"
#include "lab/quantize/trial_tiles.h"

namespace lowbit {

/// The tensors that quantizing has changed or added. They wait in a file, so that memory does not grow with the model.
class Revision {
 public:
  Revision(const ModelReader& reader, const std::filesystem::path& folder);

  /// `parts` are all the matrices of one tensor, and `rows` are theirs in turn. It loses any scales or low-rank
  /// branch that it had beside it, which reading has merged in. `factors` may be null.
  void replace_matrix(std::span<const FloatMatrix> parts, const EncodedRows& rows, const LowRankFactors* factors);
  /// `parts` are all the matrices of some tensors of biases.
  void replace_bias(std::span<const FloatMatrix> parts);
  void replace_norm(const Norm& norm);
  void set_scale(const Tensor& matrix, std::string_view suffix, float scale);

  /// The plan with these changes, which lives as long as this does. Nothing may be changed afterwards.
  const ModelPlan& finish();

 private:
  struct Entry {
    Tensor tensor;
    size_t offset;
    size_t size;
  };

  /// In the place of what the model has under the name of `sibling` with this suffix, if anything.
  const Tensor& put(const Tensor& sibling, std::string_view suffix, const Format& format, std::vector<size_t> shape,
                    std::span<const std::byte> bytes);
  void put_vector(const Tensor& sibling, std::string_view suffix, std::span<const float> values);
  const Tensor& put_rows(std::span<const FloatMatrix> parts, std::string_view suffix, const EncodedRows& rows);
  void remove(const Tensor* tensor);

  const ModelReader& reader_;
  ThreadPool& pool_;
  ModelPlan plan_;
  ScratchFile file_;
  std::deque<Entry> entries_;
  std::optional<MappedFile> mapping_;
};

}  // namespace lowbit
