#include <memory>

#include "capi/boundary.h"
#include "capi/model_handle.h"
#include "capi/request.h"

using namespace lowbit::capi;

lowbit_status lowbit_request_create(const lowbit_model* model, const lowbit_request_options* options,
                                    lowbit_request** request) {
  return guarded([&] {
    lowbit_request*& result = cleared(request, "request");
    required(model, "model");
    const lowbit_request_options given = read_struct(required(options, "options"), "options");
    auto prepared = std::make_unique<lowbit_request>(
        given.messages_json != nullptr ? prepare_messages(*model, given) : prepare_tokens(model->loaded, given));
    CallbackReporter reporter(given.user, given.on_notice);
    for (const std::string& warning : prepared->chat.warnings) reporter.notice(warning);
    result = prepared.release();
  });
}

void lowbit_request_free(lowbit_request* request) {
  delete request;
}

lowbit_status lowbit_request_describe(const lowbit_request* request, lowbit_request_info* info) {
  return guarded([&] {
    const lowbit::PreparedChat& chat = required(request, "request")->chat;
    write_struct({.size = sizeof(lowbit_request_info),
                  .prompt = chat.prompt.ids.data(),
                  .prompt_length = chat.prompt.ids.size(),
                  .starts_in_reasoning = chat.layout->thinking == lowbit::Thinking::has_begun},
                 info, "info");
  });
}
