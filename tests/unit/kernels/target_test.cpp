#include "kernels/target.h"

#include <gtest/gtest.h>

#include "kernels/isa.h"

namespace lowbit {
namespace {

TEST(Target, AgreesWithEveryKernelOfThisBuild) {
  for (const Isa& isa : built_isas()) {
    for (const MatmulKernel& kernel : isa.matmuls()) {
      EXPECT_TRUE(target_layout(target_named(isa.name), *kernel.layout.encoding) == kernel.layout)
          << isa.name << " wants " << to_string(kernel.layout);
    }
  }
}

}  // namespace
}  // namespace lowbit
