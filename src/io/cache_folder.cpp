#include "io/cache_folder.h"

#include "base/error.h"
#include "os/environment.h"
#include "os/file.h"

namespace lowbit {
namespace {

/// Empty if the variable is not set.
std::filesystem::path folder_in(const char* variable) {
  return os::variable(variable).value_or("");
}

}  // namespace

std::filesystem::path cache_folder() {
  if (auto chosen = folder_in("LOWBIT_CACHE"); !chosen.empty()) return chosen;
  if (const auto caches = folder_in("XDG_CACHE_HOME"); !caches.empty()) return caches / "lowbit";
  const auto home = os::home_folder();
  // Android's shell has no home, or one that it cannot write to.
  if (!folder_in("ANDROID_ROOT").empty() && !os::is_writable(home)) return "/data/local/tmp/lowbit-cache";
  if (!home.empty()) return home / ".cache" / "lowbit";
  fail("there is no home folder to keep packed models in; set LOWBIT_CACHE");
}

}  // namespace lowbit
