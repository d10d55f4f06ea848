#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace lowbit::os {

/// The hottest of the processor's sensors on Linux and Android. Without any, the board's, or else the battery's.
class Thermometer {
 public:
  /// `root` is "/", or a made-up tree.
  explicit Thermometer(const std::filesystem::path& root);

  bool exists() const { return !files_.empty(); }
  /// What it measures, as in "the processor"; or why there is none.
  const std::string& description() const { return description_; }
  std::optional<double> celsius() const;

 private:
  std::vector<std::filesystem::path> files_;
  std::string description_;
};

}  // namespace lowbit::os
