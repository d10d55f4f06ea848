#pragma once

#include <filesystem>

#include "io/checkpoint.h"

namespace lowbit {

/// An Error if the checkpoint only goes with a model, as an adapter, a vision tower or an importance matrix does. The
/// message names its kind, and the command that takes it.
void refuse_model_part(const Checkpoint& checkpoint);

/// Opens a checkpoint, and calls `refuse_model_part`.
Checkpoint open_whole_model(const std::filesystem::path& path, Parts parts = Parts::everything);

}  // namespace lowbit
