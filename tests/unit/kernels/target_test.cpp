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

TEST(Target, HvxTilesAreMadeOfWholeVectors) {
  for (const Encoding* encoding : encodings::kAll) {
    const Layout layout = target_layout(target_named("hvx"), *encoding);
    EXPECT_EQ(layout.tiles_at() % 128, 0U) << to_string(layout);
    EXPECT_EQ(layout.codes_at() % 128, 0U) << to_string(layout);
    EXPECT_EQ(layout.tile_bytes() % 128, 0U) << to_string(layout);
  }
}

}  // namespace
}  // namespace lowbit
