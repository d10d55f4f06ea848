#include "base/memory_budget.h"

#include <gtest/gtest.h>

#include "support/errors.h"

namespace lowbit {
namespace {

TEST(MemoryBudget, GrantsAllWhereTheSystemDoesNotSay) {
  EXPECT_EQ(error_of([] { require_room(std::nullopt, 1e30, "all", "wait"); }), "no error");
}

TEST(MemoryBudget, RefusesWithBothFigures) {
  const os::MemoryRoom phone{116e6, "on this machine"};
  EXPECT_EQ(error_of([&] { require_room(phone, 100e6, "the weights", "use fewer"); }), "no error");
  EXPECT_EQ(error_of([&] { require_room(phone, 100e6 + 1, "the weights", "use fewer"); }),
            "out of memory: 101 MB needed for the weights, 100 MB available on this machine; use fewer");
}

}  // namespace
}  // namespace lowbit
