#pragma once

#include <filesystem>

namespace lowbit {

/// The folder for files that can be regenerated: $LOWBIT_CACHE, else $XDG_CACHE_HOME/lowbit, else ~/.cache/lowbit. It
/// need not exist. An Error if the process has no home folder.
std::filesystem::path cache_folder();

}  // namespace lowbit
