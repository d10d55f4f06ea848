#pragma once

#include "lab/compare/measurement.h"
#include "model/model.h"
#include "ops/state/cache_format.h"

namespace lowbit {

Footprint footprint_of(const Model& model, const CacheFormats& cache);

}  // namespace lowbit
