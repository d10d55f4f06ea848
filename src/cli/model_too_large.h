#pragma once

#include <string>
#include <vector>

#include "base/memory_budget.h"
#include "model/model.h"

namespace lowbit {

/// An OutOfMemory from loading, which knows a way to run the model all the same.
class ModelTooLarge : public OutOfMemory {
 public:
  /// `model` is the MODEL argument that led to the checkpoint.
  ModelTooLarge(const OutOfMemory& error, std::string model, const Checkpoint& checkpoint, const LoadOptions& options);

  /// The error, with the command that works in place of the one with these arguments.
  std::string message_for(std::vector<std::string> arguments) const;

 private:
  std::string model_;
  std::string given_weights_;
  bool has_remedy_ = false;
  /// The finest format that fits. If it is empty, the remedy is a packed file, which need not fit in memory.
  std::string fitting_weights_;
};

}  // namespace lowbit
