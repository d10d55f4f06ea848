#include "os/linux/core_classes.h"

#include <numeric>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "support/system_tree.h"

namespace lowbit::os {
namespace {

class CoreClasses : public testing::Test {
 protected:
  using Classes = std::vector<CoreClass>;

  /// Adds cores that are alike. A figure of 0 leaves its file out.
  void add(int cores, int capacity, int megahertz, int siblings = 1) {
    for (int cpu = cpus_; cpu < cpus_ + cores * siblings; ++cpu) {
      const std::string folder = fmt::format("sys/devices/system/cpu/cpu{}/", cpu);
      const int first = cpu - (cpu - cpus_) % siblings;
      root.write(folder + "topology/thread_siblings_list", fmt::format("{}-{}", first, first + siblings - 1));
      if (capacity > 0) root.write(folder + "cpu_capacity", capacity);
      if (megahertz > 0) root.write(folder + "cpufreq/cpuinfo_max_freq", megahertz * 1000);
    }
    cpus_ += cores * siblings;
  }

  static std::vector<int> cpus(int first, int last) {
    std::vector<int> all(last - first + 1);
    std::iota(all.begin(), all.end(), first);
    return all;
  }

  Classes found() const { return classify_cores(root.path(), cpus(0, cpus_ - 1)); }

  SystemTree root;

 private:
  int cpus_ = 0;
};

TEST_F(CoreClasses, APhoneOfThreeKindsGoesByCapacity) {
  add(4, 160, 1803);
  add(2, 498, 2253);
  add(2, 1024, 2802);
  EXPECT_EQ(found(), (Classes{{2, {6, 7}}, {2, {4, 5}}, {4, cpus(0, 3)}}));
  EXPECT_EQ(classify_cores(root.path(), cpus(0, 3)), (Classes{{4, cpus(0, 3)}}));
}

TEST_F(CoreClasses, APrimeCoreThatIsOnlyClockedHigherIsBigLikeTheOthers) {
  add(4, 378, 1785);
  add(3, 871, 2419);
  add(1, 1024, 2841);
  EXPECT_EQ(found(), (Classes{{4, cpus(4, 7)}, {4, cpus(0, 3)}}));
}

TEST_F(CoreClasses, CapacityTellsApartCoresOfOneClock) {
  add(2, 1024, 2000);
  add(6, 400, 2000);
  EXPECT_EQ(found(), (Classes{{2, {0, 1}}, {6, cpus(2, 7)}}));
}

TEST_F(CoreClasses, AnOldPhoneGoesByFrequency) {
  add(4, 0, 1401);
  add(4, 0, 1804);
  EXPECT_EQ(found(), (Classes{{4, cpus(4, 7)}, {4, cpus(0, 3)}}));
}

TEST_F(CoreClasses, AnIntelLaptopHasFavouredCoresSiblingsAndTwoKindsOfAtom) {
  add(2, 1024, 4800, 2);
  add(4, 1024, 4500, 2);
  add(8, 1024, 3800);
  add(2, 1024, 2500);
  root.write("sys/devices/cpu_atom/cpus", "12-21");
  EXPECT_EQ(found(), (Classes{{6, cpus(0, 11)}, {8, cpus(12, 19)}, {2, {20, 21}}}));
}

TEST_F(CoreClasses, AtomsAreLittleHoweverFastTheirClock) {
  add(2, 0, 5200);
  add(3, 0, 4600);
  add(1, 0, 5200);
  add(1, 0, 4600);
  root.write("sys/devices/cpu_atom/cpus", "2-4,6");
  EXPECT_EQ(found(), (Classes{{3, {0, 1, 5}}, {4, {2, 3, 4, 6}}}));
}

TEST_F(CoreClasses, DenseCoresGoByFrequencyWhereCapacitiesAreEqual) {
  add(4, 1024, 5157, 2);
  add(8, 1024, 3289, 2);
  EXPECT_EQ(found(), (Classes{{4, cpus(0, 7)}, {8, cpus(8, 23)}}));
}

TEST_F(CoreClasses, TwoDiesOfADesktopAreOneClass) {
  add(8, 0, 5250, 2);
  add(8, 0, 5759, 2);
  EXPECT_EQ(found(), (Classes{{16, cpus(0, 31)}}));
}

TEST_F(CoreClasses, FiguresThatSomeCoresLackAreNotUsed) {
  add(2, 0, 0);
  add(2, 1024, 3000);
  EXPECT_EQ(found(), (Classes{{4, cpus(0, 3)}}));
}

}  // namespace
}  // namespace lowbit::os
