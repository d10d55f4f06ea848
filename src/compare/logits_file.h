#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <vector>

namespace lowbit {

/// Logits that are written once and read many times. The file has no name, so it goes however the process ends.
class LogitsFile {
 public:
  /// An Error if the folder has no room for `count` of them.
  LogitsFile(std::filesystem::path folder, size_t count);

  void append(std::span<const float> logits);
  void rewind();
  /// The next ones, valid until the next call.
  std::span<const float> read(size_t count);

 private:
  void require(bool succeeded) const;

  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::filesystem::path folder_;
  std::unique_ptr<std::FILE, Close> file_;
  std::vector<float> buffer_;
};

}  // namespace lowbit
