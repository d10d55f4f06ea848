#pragma once

#include <cstddef>
#include <filesystem>

#include "base/partial_output.h"
#include "kernels/target.h"
#include "lab/quantize/dense.h"
#include "lab/quantize/quantize.h"
#include "model/load/plan.h"
#include "model/load/presets.h"

namespace lowbit {

/// Where a quantized model goes: a packed file, GGUF or a folder, as its name says.
class Destination {
 public:
  /// Refuses now whatever would stop `write`, short of a full disk.
  Destination(const std::filesystem::path& path, const Checkpoint& checkpoint, const ModelPlan& plan,
              const Recipe& recipe);

  bool is_folder() const { return kind_ == Kind::folder; }
  /// Where unfinished work goes: a folder on the output's disk.
  const std::filesystem::path& workplace() const { return workplace_; }

  bool is_gguf() const { return kind_ == Kind::gguf; }
  /// The size of a file of the plan as it stands: exact for a packed file, and an upper bound for GGUF.
  size_t size_of(const ModelPlan& plan, ThreadPool& pool) const;
  /// The bytes that a matrix takes in a file.
  size_t size_of(const SourceRows& rows, const Format& format) const;

  /// Returns the size in bytes.
  size_t write(const ModelPlan& plan, const ComputeContext& compute, Reporter& reporter) const;

 private:
  enum class Kind { packed, gguf, folder };

  static Kind kind_of(const std::filesystem::path& path);
  void check_gguf(const ModelPlan& plan, const Recipe& recipe) const;
  /// It may hold `ours`.
  void check_free_folder(const std::filesystem::path& ours = {}) const;
  void move_into_place(PartialOutput& folder) const;

  const Checkpoint& checkpoint_;
  const Target& target_;
  const Preset* preset_;
  LoadOptions tower_options_;
  Kind kind_ = Kind::packed;
  std::filesystem::path path_;
  std::filesystem::path workplace_;
};

}  // namespace lowbit
