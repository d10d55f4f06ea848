#include <vector>

#include "capi/boundary.h"
#include "capi/model_handle.h"
#include "capi/request.h"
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

std::vector<Token> tokens_of_chat(const ChatModel& model, const char* messages, const lowbit_template_options& given) {
  ChatRequest request = read_chat(messages, given.tools_json, given.think);
  if (given.omit_generation_prompt != 0) request.end = PromptEnd::closed_turn;
  return model.prompt(request).ids;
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
    const auto ids = tokens_of_chat(required(model, "model")->chat(), required(messages_json, "messages_json"),
                                    read_struct(options, "options"));
    *tokens = hand_over<lowbit_token>(ids);
    *count = ids.size();
  });
}
