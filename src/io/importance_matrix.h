#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace lowbit {

/// What llama-imatrix writes, as GGUF or in its older .dat form: the mean square of each input of each matrix.
class ImportanceMatrix {
 public:
  /// An Error if the file is neither, or holds a value that is negative or not finite.
  explicit ImportanceMatrix(const std::filesystem::path& path);

  /// For a tensor's name in GGUF: [experts, inputs], right up to a factor for each expert. A plain matrix counts as one
  /// expert. Empty if the file has none, and an Error if it has them for another shape.
  std::span<const float> find(const std::string& name, size_t experts, size_t inputs) const;

  const std::string& origin() const { return origin_; }

 private:
  void read_gguf(std::span<const std::byte> file);
  void read_dat(std::span<const std::byte> file);
  void add(std::string name, std::span<const std::byte> floats);

  std::string origin_;
  std::map<std::string, std::vector<float>> sums_;
};

}  // namespace lowbit
