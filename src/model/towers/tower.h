#pragma once

#include <memory>

#include "model/load/plan.h"
#include "model/stack.h"
#include "model/towers/tower_design.h"

namespace lowbit {

/// A vision tower's weights: an encoder's stack over the patches of a picture, and its two ends. Immutable.
struct Tower {
  /// Keeps no reference to its arguments.
  Tower(const Checkpoint& checkpoint, const ModelSpec& text, const LoadOptions& options, const Isa& isa,
        ThreadPool& pool);

  TowerDesign design;
  std::unique_ptr<Stack> stack;  ///< It has neither embeddings nor a head.
  std::unique_ptr<const TowerEnds> ends;
  Linear patch_embedding;  ///< [width, channel * line * column], in f32
};

/// The format that these options give a tower, as LoadOptions::weights names it.
std::string tower_weights(const LoadOptions& options);

/// What loading the tower would do, for packing it. It points into the checkpoint.
ModelPlan plan_tower(const Checkpoint& checkpoint, const ModelSpec& text, const LoadOptions& options, ThreadPool& pool);

}  // namespace lowbit
