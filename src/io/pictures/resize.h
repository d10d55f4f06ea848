#pragma once

#include "base/thread_pool.h"
#include "io/pictures/raster.h"

namespace lowbit {

/// The numbers are Pillow's, which a processor's "resample" gives.
enum class ResizeFilter { lanczos = 1, bilinear = 2, bicubic = 3 };

/// Gives the bytes that Pillow's `resize` does. docs/internals/arithmetic.md defines them.
Raster resized(const Raster& picture, GridSize size, ResizeFilter filter, ThreadPool& pool);

}  // namespace lowbit
