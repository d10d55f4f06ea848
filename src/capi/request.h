#pragma once

#include <memory>
#include <string>

#include <lowbit.h>

#include "chat/chat_model.h"
#include "engine/loaded_model.h"

struct lowbit_request {
  std::shared_ptr<const lowbit::LoadedModel> loaded;
  lowbit::PreparedChat chat;
  /// What the assistant's message holds before the reply, if the reply continues one.
  lowbit::ChatReply message_start;
  std::string cache_scope;
};

namespace lowbit::capi {

lowbit_sampling sampling_to_c(const SamplingOptions& sampling);

/// `tools_json` may be null. `think` is one of LOWBIT_THINK_*.
ChatRequest read_chat(const char* messages_json, const char* tools_json, int32_t think);

/// These two check all that does not depend on a context, so that a faulty request never joins a batch.
lowbit_request prepare_tokens(const std::shared_ptr<const LoadedModel>& loaded, const lowbit_request_options& given);
lowbit_request prepare_messages(const lowbit_model& model, const lowbit_request_options& given);

/// An Error unless the request was made for this model, and its prompt fits the context.
void check_request(const lowbit_request& request, const LoadedModel& loaded, const Context& context);

}  // namespace lowbit::capi
