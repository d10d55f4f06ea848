#pragma once

#include "formats/format.h"

/// Every format, for code that means one in particular. Each also has a row in registry.cpp.
namespace lowbit::formats {

extern const Format kF32, kF16, kBF16;
extern const Format kQ8_0, kQ4_0, kQ4_1, kQ5_0, kQ5_1;
extern const Format kQ2_K, kQ3_K, kQ4_K, kQ5_K, kQ6_K;
extern const Format kIQ1_S, kIQ1_M, kIQ2_XXS, kIQ2_XS, kIQ2_S, kIQ3_XXS, kIQ3_S;
extern const Format kIQ4_NL, kIQ4_XS;
extern const Format kTQ1_0, kTQ2_0, kQ1_0, kQ2_0, kQ2_0By128, kPQ2_0, kPTQ1_0, kI2_S, kTernary;
extern const Format kInt8, kInt4, kInt8By32, kInt4By32, kInt4By64, kInt4By128;
extern const Format kE4M3, kE4M3Scaled, kE5M2, kE5M2Scaled, kHif8, kHif8Scaled;
extern const Format kMxFp4, kMxFp8, kMxFp8E5M2, kMxInt8;
extern const Format kNvFp4, kNvFp4Direct, kNvFp4Token, kNvFp4Calibrated;
extern const Format kHif4;
extern const Format kTrellis2, kTrellis3, kTrellis4, kTrellis5;

}  // namespace lowbit::formats
