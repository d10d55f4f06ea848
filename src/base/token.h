#pragma once

#include <cstdint>

namespace lowbit {

/// An index into a model's vocabulary.
using Token = int32_t;

}  // namespace lowbit
