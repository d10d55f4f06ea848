#include "base/partial_output.h"

#include <mutex>
#include <random>
#include <set>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/wildcards.h"

namespace lowbit {
namespace {

namespace fs = std::filesystem;

struct LivePartials {
  std::mutex mutex;
  std::set<fs::path> paths;
};

/// Never destroyed, since a signal may come while the program exits.
LivePartials& live_partials() {
  static auto* const partials = new LivePartials;
  return *partials;
}

}  // namespace

PartialOutput::PartialOutput(Kind kind, const fs::path& parent, fs::path output) : output_(std::move(output)) {
  remove_abandoned_partials(parent);
  const std::scoped_lock lock(live_partials().mutex);
  // Until it is held, another process may take it for abandoned and remove it.
  do {
    path_ = parent / fmt::format("lowbit-{:08x}.partial", std::random_device()());
    std::error_code error;
    file_ = os::File::create_held(path_, kind == Kind::folder, error);
    if (error) fail_to_write(error);
  } while (!fs::exists(path_));
  live_partials().paths.insert(path_);
}

PartialOutput::~PartialOutput() {
  const std::scoped_lock lock(live_partials().mutex);
  std::error_code ignored;
  file_ = {};
  if (live_partials().paths.erase(path_) != 0) fs::remove_all(path_, ignored);
}

void PartialOutput::rename_to(const fs::path& target) {
  const std::scoped_lock lock(live_partials().mutex);
  if (const std::error_code error = os::rename_over(path_, target)) fail_to_write(error);
  live_partials().paths.erase(path_);
  file_ = {};
}

void PartialOutput::fail_to_write(std::error_code error) const {
  if (error == std::errc::no_space_on_device)
    fail("cannot write {}: the disk is full; free some space or write elsewhere", output_.string());
  if (error == std::errc::no_such_file_or_directory)
    fail("cannot write {}: its folder does not exist; create it first", output_.string());
  fail("cannot write {}: {}", output_.string(), error.message());
}

bool is_partial_output(const fs::path& path) {
  return matches_wildcards("lowbit-[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f].partial",
                           path.filename().string());
}

void remove_abandoned_partials(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder / ".", error), end; entry != end; entry.increment(error)) {
    if (is_partial_output(entry->path()) && os::is_abandoned(entry->path())) fs::remove_all(entry->path(), error);
  }
}

void discard_partials_for_exit() {
  live_partials().mutex.lock();
  std::error_code ignored;
  for (const fs::path& path : live_partials().paths) fs::remove_all(path, ignored);
}

}  // namespace lowbit
