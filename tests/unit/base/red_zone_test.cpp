#include "base/red_zone.h"

#include <gtest/gtest.h>

#include "base/mapped_file.h"
#include "base/memory.h"
#include "support/temp_folder.h"

namespace lowbit {
namespace {

#if defined(LOWBIT_ASAN)
void expect_red_zone_after(std::span<const std::byte> bytes) {
  EXPECT_FALSE(__asan_address_is_poisoned(&bytes.back()));
  EXPECT_TRUE(__asan_address_is_poisoned(bytes.data() + bytes.size()));
}

TEST(RedZone, FollowsWhateverWeMapOurselves) {
  const TempFolder folder;
  expect_red_zone_after(MappedFile(folder.write("file", "thirteen long")).bytes());
  const Buffer buffer(100);
  expect_red_zone_after({buffer.data(), buffer.size()});
  Arena arena;
  for (const auto bytes : {arena.allocate(64), arena.allocate(3)}) expect_red_zone_after(bytes);
}
#endif

}  // namespace
}  // namespace lowbit
