#pragma once

#include <cstddef>
#include <filesystem>

#include "model/plan.h"
#include "quantize/quantize.h"

namespace lowbit {

/// Where a quantized model goes: a packed file, GGUF or a folder, as its name says.
class Destination {
 public:
  /// Refuses now whatever would stop `write`, short of a full disk.
  Destination(const std::filesystem::path& path, const Checkpoint& checkpoint, const ModelPlan& plan,
              const Recipe& recipe);
  ~Destination();
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;

  /// A folder beside the output, which goes when this does.
  const std::filesystem::path& scratch() const { return scratch_; }

  /// Returns the size in bytes.
  size_t write(const ModelPlan& plan, ThreadPool& pool, Reporter& reporter) const;

 private:
  bool is_packed() const { return path_.extension() == ".lowbit"; }
  bool is_gguf() const { return path_.extension() == ".gguf"; }
  void check_gguf(const ModelPlan& plan, const Recipe& recipe) const;
  void check_free_folder() const;

  const Checkpoint& checkpoint_;
  std::filesystem::path path_;
  std::filesystem::path scratch_;
};

}  // namespace lowbit
