#include "os/linux/memory_room.h"

#include <gtest/gtest.h>

#include "support/system_tree.h"

namespace lowbit::os {
namespace {

class RoomInMemory : public testing::Test {
 protected:
  RoomInMemory() { tree.write("proc/meminfo", "MemFree: 10 kB\nMemAvailable:   9000 kB\nSwapFree: 1000 kB"); }

  double room() const { return memory_room_under(tree.path()).value_or(MemoryRoom{-1, ""}).bytes; }

  SystemTree tree;
};

TEST_F(RoomInMemory, IsUnknownWhereTheSystemDoesNotSay) {
  EXPECT_FALSE(memory_room_under(SystemTree().path()));
}

TEST_F(RoomInMemory, IsWhatTheMachineHasWithItsSwap) {
  EXPECT_EQ(room(), 10000 * 1024);
}

TEST_F(RoomInMemory, HeedsTheTightestAncestorAndCountsItsPageCache) {
  tree.write("proc/self/cgroup", "0::/pod/box");
  tree.write("sys/fs/cgroup/pod/box/memory.max", "max");
  tree.write("sys/fs/cgroup/pod/memory.max", 5000);
  tree.write("sys/fs/cgroup/pod/memory.current", 4900);
  tree.write("sys/fs/cgroup/pod/memory.stat", "anon 1900\nfile 3000\nshmem 700\ninactive_file 2000\nactive_file 300");
  EXPECT_EQ(room(), 2400 + 1000 * 1024);
  tree.write("sys/fs/cgroup/pod/memory.swap.max", 0);
  EXPECT_EQ(room(), 2400);
}

TEST_F(RoomInMemory, ReadsVersion1AtTheMountPointOfAContainer) {
  tree.write("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/abc");
  tree.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  EXPECT_EQ(room(), 10000 * 1024);
  tree.write("sys/fs/cgroup/memory/memory.limit_in_bytes", 5000);
  tree.write("sys/fs/cgroup/memory/memory.usage_in_bytes", 4000);
  tree.write("sys/fs/cgroup/memory/memory.memsw.limit_in_bytes", 6000);
  tree.write("sys/fs/cgroup/memory/memory.memsw.usage_in_bytes", 4500);
  tree.write("sys/fs/cgroup/memory/memory.stat", "active_file 1\ntotal_active_file 20\ntotal_inactive_file 300");
  EXPECT_EQ(room(), 1820);
}

}  // namespace
}  // namespace lowbit::os
