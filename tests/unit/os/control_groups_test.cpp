#include "os/linux/control_groups.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "os/linux/core_classes.h"
#include "support/system_tree.h"

namespace lowbit::os {
namespace {

class CpuBudget : public testing::Test {
 protected:
  SystemTree root;
};

TEST_F(CpuBudget, TakesTheTightestAncestorsQuota) {
  EXPECT_EQ(cgroup_cpu_quota(root.path()), std::nullopt);
  root.write("proc/self/cgroup", "0::/pod/app");
  root.write("sys/fs/cgroup/pod/app/cpu.max", "max 100000");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/pod/cpu.max", "250000 100000");
  root.write("sys/fs/cgroup/cpu.max", "800000 100000");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), 2.5);
}

TEST_F(CpuBudget, ReadsVersionOneInsideAContainer) {
  root.write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), std::nullopt);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000");
  EXPECT_EQ(cgroup_cpu_quota(root.path()), 4);
}

TEST_F(CpuBudget, CountsSiblingsOnce) {
  for (const int cpu : {0, 2})
    root.write(fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu), "0,2");
  EXPECT_EQ(count_cores(root.path(), std::vector{0, 1, 2, 3}), 3);
}

}  // namespace
}  // namespace lowbit::os
