#pragma once

#include "formats/format.h"

/// Every format, for code that means one in particular. Each also has a row in registry.cpp.
namespace lowbit::formats {

extern const Format kF32, kF16, kBF16;
extern const Format kQ8_0, kQ4_0, kQ4_1, kQ5_0, kQ5_1;
extern const Format kQ2_K, kQ3_K, kQ4_K, kQ5_K, kQ6_K;
extern const Format kIQ4_NL, kIQ4_XS;
extern const Format kTQ1_0, kTQ2_0, kQ1_0, kQ2_0, kQ2_0By128, kI2_S, kTernary;

}  // namespace lowbit::formats
