#pragma once

#include "compare/measurement.h"
#include "model/model.h"
#include "ops/cache_format.h"

namespace lowbit {

Footprint footprint_of(const Model& model, const CacheFormats& cache);

}  // namespace lowbit
