#pragma once

#include <memory>
#include <string>

#include "chat/chat_model.h"
#include "engine/loaded_model.h"

struct lowbit_model {
  /// Shared with the model's sessions, which may outlive the handle.
  std::shared_ptr<const lowbit::LoadedModel> loaded;
  int threads;  ///< The default for its sessions.
  std::string isa_name;
  /// Null if the model has no chat template that works.
  std::unique_ptr<const lowbit::ChatModel> chat_model;

  /// An Error that says why, if there is none.
  const lowbit::ChatModel& chat() const;
};
