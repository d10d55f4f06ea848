#pragma once

#include "lab/quantize/revision.h"
#include "lab/quantize/weight_encoder.h"

namespace lowbit {

/// Whether knowing the head's inputs could give it better codes than rounding to nearest does.
bool can_improve_head(const PlannedMatrix& head);

/// `residual` is that of the calibration tokens after the last block, [tokens, width].
WeightEncoder encoder_for_head(const ModelReader& reader, const Matrix& residual);

/// Holds only some of the head's rows in f32 at a time.
void quantize_head(const ModelReader& reader, WeightEncoder& encoder, Revision& revision, Reporter& reporter);

}  // namespace lowbit
