#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "lab/quantize/scratch.h"

namespace lowbit {

/// Logits that are written once and read many times.
class LogitsFile {
 public:
  /// An Error if the folder has no room for `count` logits.
  LogitsFile(const std::filesystem::path& folder, size_t count);

  void append(std::span<const float> logits) { file_.write(std::as_bytes(logits)); }
  void rewind() { file_.rewind(); }
  /// The next `count` logits, valid until the next call.
  std::span<const float> read(size_t count);

 private:
  ScratchFile file_;
  std::vector<float> buffer_;
};

}  // namespace lowbit
