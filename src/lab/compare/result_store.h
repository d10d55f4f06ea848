#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace lowbit {

/// Finished measurements, each in a file named after a key that spells out all that it depends on.
/// `Result` is TextResult, SpeedResult or TaskResult.
class ResultStore {
 public:
  /// Makes the folder if need be.
  explicit ResultStore(std::filesystem::path folder);

  /// Nothing if it is absent or damaged.
  template <class Result>
  std::optional<Result> load(const std::string& key) const;

  template <class Result>
  void save(const std::string& key, const Result& result) const;

 private:
  std::filesystem::path path_of(const std::string& key) const;

  std::filesystem::path folder_;
};

/// A short hash of a text, for a key or a name.
std::string fingerprint(std::string_view text);

}  // namespace lowbit
