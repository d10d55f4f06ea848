#pragma once

#include <filesystem>
#include <vector>

#include "base/reporter.h"
#include "base/thread_pool.h"
#include "io/checkpoint.h"

namespace lowbit {

struct Unpacked {
  /// Several if the source was split.
  std::vector<std::filesystem::path> files;
  /// Whether they are the source's, byte for byte.
  bool is_original = false;
};

/// Writes a packed file as GGUF: its source, if that was GGUF and no format has changed, or else a conversion.
Unpacked unpack_model(const Checkpoint& checkpoint, const std::filesystem::path& output, bool may_replace_by_conversion,
                      ThreadPool& pool, Reporter& reporter);

}  // namespace lowbit
