#pragma once

#include <memory>
#include <string>

#include "engine/loaded_model.h"

struct lowbit_model {
  /// Shared with the model's sessions, which may outlive the handle.
  std::shared_ptr<const lowbit::LoadedModel> loaded;
  int threads;  ///< The default for its sessions.
  std::string isa_name;
};
