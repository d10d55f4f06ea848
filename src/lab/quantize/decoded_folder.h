#pragma once

#include <cstddef>
#include <filesystem>

#include "lab/quantize/dense.h"
#include "model/load/plan.h"

namespace lowbit {

/// An Error if the model cannot become a folder.
void check_fits_folder(const Checkpoint& checkpoint, const ModelPlan& plan);

/// Fills an empty folder with a packed model's weights in f32, which holds every format's values, and with its
/// source's settings and tokenizer. Returns their size in bytes.
size_t write_decoded_folder(const Checkpoint& packed, const std::filesystem::path& folder,
                            const ComputeContext& compute, Reporter& reporter);

}  // namespace lowbit
