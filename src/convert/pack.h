#pragma once

#include <cstddef>
#include <filesystem>

#include "kernels/target.h"
#include "model/load/plan.h"

namespace lowbit {

/// An Error if `output` is one of the checkpoint's files.
void protect_source(const Checkpoint& checkpoint, const std::filesystem::path& output);

/// Writes a checkpoint as a packed file, in the plan's formats, and returns its size. Memory use does not grow with the
/// model. `output` may be the checkpoint itself if that is a packed file and no weight changes. With
/// `tower_options`, the file also holds the model's vision tower, if it has one that works.
size_t pack_model(const Checkpoint& checkpoint, const ModelPlan& plan, const Target& target,
                  const std::filesystem::path& output, ThreadPool& pool, Reporter& reporter,
                  const LoadOptions* tower_options = nullptr);

/// What `pack_model` would return, or with a tower a little more.
size_t packed_size(const Checkpoint& checkpoint, const ModelPlan& plan, const Target& target,
                   const LoadOptions& tower_options, ThreadPool& pool);

}  // namespace lowbit
