#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "capi/boundary.h"
#include "capi/model_handle.h"
#include "chat/chat_model.h"
#include "engine/prompt.h"
#include "model/check_tokens.h"

namespace lowbit::capi {
namespace {

std::vector<Token> tokens_of_text(const Tokenizer& tokenizer, std::string_view text, uint32_t flags) {
  if ((flags & ~uint32_t{LOWBIT_ADD_SPECIAL | LOWBIT_PARSE_SPECIAL}) != 0) refuse_argument("unknown flags: {}", flags);
  return encode_text(
      tokenizer, text,
      {.are_parsed = (flags & LOWBIT_PARSE_SPECIAL) != 0, .are_added = (flags & LOWBIT_ADD_SPECIAL) != 0});
}

std::vector<Token> tokens_of_chat(const ModelText& text, const char* messages, const lowbit_template_options& given) {
  if (text.chat_template() == nullptr) fail("this model has no chat template; give it a raw text to continue");
  if (given.think < LOWBIT_THINK_DEFAULT || given.think > LOWBIT_THINK_OFF) {
    refuse_argument("think is {}, which is none of LOWBIT_THINK_*", given.think);
  }
  ChatRequest request{.end = given.omit_generation_prompt == 0 ? PromptEnd::new_turn : PromptEnd::closed_turn};
  if (given.think != LOWBIT_THINK_DEFAULT) request.think = given.think == LOWBIT_THINK_ON;
  if (given.tools_json != nullptr) {
    request.tools = parse_json(given.tools_json, "the list of tools");
    if (!request.tools.is_array()) fail("the tools must be an array, in OpenAI's form");
  }
  request.messages = parse_json(messages, "the list of messages");
  return ChatModel(text).prompt(request).ids;
}

}  // namespace
}  // namespace lowbit::capi

using namespace lowbit::capi;

lowbit_status lowbit_tokenize(const lowbit_model* model, const char* text, size_t length, uint32_t flags,
                              lowbit_token** tokens, size_t* count) {
  return guarded([&] {
    cleared(tokens, "tokens");
    cleared(count, "count");
    const std::string_view whole(array_of(text, length, "text").data(), length);
    const auto ids = tokens_of_text(required(model, "model")->loaded->tokenizer(), whole, flags);
    *tokens = hand_over<lowbit_token>(ids);
    *count = ids.size();
  });
}

lowbit_status lowbit_detokenize(const lowbit_model* model, const lowbit_token* tokens, size_t count, char** text,
                                size_t* length) {
  return guarded([&] {
    cleared(text, "text");
    cleared(length, "length");
    const lowbit::LoadedModel& loaded = *required(model, "model")->loaded;
    const auto ids = array_of(tokens, count, "tokens");
    lowbit::check_tokens(ids, loaded.model().spec().vocabulary);
    const std::string decoded = loaded.tokenizer().decode(ids);
    *text = hand_over<char>(decoded);
    *length = decoded.size();
  });
}

lowbit_status lowbit_apply_template(const lowbit_model* model, const char* messages_json,
                                    const lowbit_template_options* options, lowbit_token** tokens, size_t* count) {
  return guarded([&] {
    cleared(tokens, "tokens");
    cleared(count, "count");
    const auto ids = tokens_of_chat(required(model, "model")->loaded->text(), required(messages_json, "messages_json"),
                                    read_struct(options, "options"));
    *tokens = hand_over<lowbit_token>(ids);
    *count = ids.size();
  });
}
