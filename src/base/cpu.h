#pragma once

#include <string>

namespace lowbit {

/// What both this CPU and its operating system support.
struct CpuFeatures {
  bool avx2 = false;    ///< With FMA and F16C.
  bool avx512 = false;  ///< F, BW, DQ and VL.
  bool avx512_vnni = false;
  bool dotprod = false;
  bool i8mm = false;
  bool sme = false;
  bool sme2 = false;
};

const CpuFeatures& cpu_features();

std::string cpu_name();

}  // namespace lowbit
