#include "io/model_parts.h"

#include <string>

#include "base/error.h"

namespace lowbit {

void refuse_model_part(const Checkpoint& checkpoint) {
  const std::string path = checkpoint.path().string();
  const auto type = checkpoint.metadata().string("general.type");
  if (type == "adapter") fail("{0} is a LoRA adapter, not a model; use lowbit run MODEL --lora {0}", path);
  if (type == "imatrix")
    fail("{0} is an importance matrix, not a model; use lowbit quantize MODEL --imatrix {0}", path);
  if (checkpoint.metadata().string("general.architecture") == "clip")
    fail("{0} is a vision tower, not a model; use lowbit run MODEL --mmproj {0}", path);
}

Checkpoint open_whole_model(const std::filesystem::path& path, Parts parts) {
  Checkpoint checkpoint(path, parts);
  refuse_model_part(checkpoint);
  return checkpoint;
}

}  // namespace lowbit
