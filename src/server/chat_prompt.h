#pragma once

#include "engine/batching/request_memory.h"
#include "server/field.h"
#include "server/served_model.h"

namespace lowbit {

/// Renders a request's messages, tools and thinking switch with the model's chat template.
Prompt read_chat_prompt(const Field& body, const ServedModel& model, const SharedAccount& account);

}  // namespace lowbit
