#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/partial_output.h"
#include "io/json.h"

namespace lowbit {

// Each process keeps a small file in the cache folder for every model that it has loaded, and `lowbit ps` reads them.
// They are PartialOutputs that are never completed, so even those of a killed process are known to be stale.

/// Sets what later entries say of this process. `address` is where it listens, if it is a server.
void describe_this_process(std::string command, std::string address = {});

/// Lists a model for as long as it lives, or with an empty name the process itself. It does nothing if the cache folder
/// cannot be written.
class RunningEntry {
 public:
  RunningEntry(std::string_view model, uint64_t weight_bytes);

 private:
  std::optional<PartialOutput> file_;
};

struct RunningModel {
  std::string model;  ///< Empty for a server that has none loaded.
  uint64_t weight_bytes;
  int pid;
  std::string command;
  std::string address;
};

/// Sorted by process and name.
std::vector<RunningModel> running_models();

}  // namespace lowbit
