#pragma once

#include <string>

namespace lowbit::os {

/// What both this CPU and its operating system support.
struct CpuFeatures {
  bool avx2 = false;  ///< With FMA and F16C.
  bool avx_vnni = false;
  bool avx512 = false;  ///< F, BW, DQ and VL.
  bool avx512_vnni = false;
  bool amx = false;  ///< TILE and INT8. Using them also requires `request_amx`.
  bool dotprod = false;
  bool i8mm = false;
  bool sme = false;
  bool sme2 = false;
};

const CpuFeatures& cpu_features();

/// On x86, asks the operating system to let every thread of this process use AMX's tiles. Linux refuses if a thread's
/// signal stack has no room for their 8 KB, and from then on refuses such stacks.
bool request_amx();

std::string cpu_name();

}  // namespace lowbit::os
