#define LOWBIT_PRIMITIVES "kernels/relaxed/primitives.h"
#include "kernels/generic/kernel_set.h"

namespace lowbit {

extern constexpr KernelSet kRelaxedKernels = kGenericKernels;

/// (1 + 2^-12)² - (1 + 2^-11) is 2^-24, which a product that is rounded first loses.
bool relaxed_madd_is_fused() {
  const volatile float factor = 1 + 0x1p-12F;
  return fma(splat(factor), splat(factor), splat(-1 - 0x1p-11F))[0] != 0;
}

}  // namespace lowbit
