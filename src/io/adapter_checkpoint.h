#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/weight_files.h"

namespace lowbit {

/// The tensors and settings of a LoRA adapter: a PEFT folder, or a GGUF file as llama.cpp's converter writes it.
class AdapterCheckpoint {
 public:
  /// For one matrix W: W + alpha / rank * B A, or with the root of the rank.
  struct Factors {
    const Tensor* a = nullptr;  ///< [rank, inputs]
    const Tensor* b = nullptr;  ///< [outputs, rank]
  };

  /// Anything but plain LoRA, such as DoRA, is an Error that names the setting or the tensor.
  explicit AdapterCheckpoint(const std::filesystem::path& path);

  bool is_gguf() const { return !files_.gguf_headers.empty(); }
  /// Of the base model. Empty for a folder.
  std::string architecture() const;
  /// By the matrix's name, without "weight" and without PEFT's prefix.
  const std::map<std::string, Factors>& factors() const { return factors_; }
  /// What B A is multiplied by.
  float scale_for(const std::string& matrix, size_t rank) const;

 private:
  void read_folder(const std::filesystem::path& folder, const std::filesystem::path& weights);
  void read_gguf(const std::filesystem::path& file);
  void pair_tensors(std::string_view a_ending, std::string_view b_ending);

  std::string origin_;
  WeightFiles files_;
  std::map<std::string, Factors> factors_;
  std::optional<double> alpha_;  ///< If it is unset, alpha equals the rank.
  std::vector<std::pair<std::string, double>> alphas_by_name_;
  bool divides_by_root_ = false;
};

}  // namespace lowbit
