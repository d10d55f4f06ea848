#include "base/atomic_file.h"

#include <csignal>
#include <fstream>
#include <iterator>
#include <string>

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "support/errors.h"
#include "support/temp_folder.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class AtomicFileTest : public testing::Test {
 protected:
  std::string target_text() const {
    std::string text;
    std::ifstream(target) >> text;
    return text;
  }
  auto file_count() const { return std::distance(fs::directory_iterator(folder.path()), fs::directory_iterator()); }

  TempFolder folder;
  fs::path target = folder.write("out", "old");
};

TEST_F(AtomicFileTest, KeepsThePermissionsOfWhatItReplaces) {
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(target, kPrivate);
  AtomicFile(target).commit();
  EXPECT_EQ(fs::status(target).permissions(), kPrivate);
}

TEST_F(AtomicFileTest, ReplacesTheTargetOnlyOnCommit) {
  AtomicFile file(target);
  file.write("ne");
  file.write("w");
  EXPECT_EQ(target_text(), "old");
  file.commit();
  EXPECT_EQ(target_text(), "new");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(AtomicFileTest, LeavesNothingWithoutCommit) {
  AtomicFile(target).write("new");
  EXPECT_EQ(target_text(), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(AtomicFileTest, WritesThroughASymbolicLink) {
  fs::create_symlink(target, folder.path() / "link");
  AtomicFile file(folder.path() / "link");
  file.write("new");
  file.commit();
  EXPECT_EQ(target_text(), "new");
}

TEST_F(AtomicFileTest, RefusesAnImpossibleTargetAtOnce) {
  EXPECT_THAT(error_of([&] { return AtomicFile(folder.path() / "no" / "out"); }), HasSubstr("folder does not exist"));
  EXPECT_THAT(error_of([&] { return AtomicFile(folder.path()); }), HasSubstr("it is a folder"));
}

TEST_F(AtomicFileTest, NamesTheCauseOfAFailedWriteAndCannotCommitIt) {
  AtomicFile file(target);
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit tight{1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const std::string message = error_of([&] { file.write(std::string(1 << 20, 'x')); });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  EXPECT_THAT(message, HasSubstr("File too large"));
  EXPECT_THAT(error_of([&] { file.commit(); }), HasSubstr("cannot write"));
  EXPECT_EQ(target_text(), "old");
}

}  // namespace
}  // namespace lowbit
