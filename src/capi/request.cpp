#include "capi/request.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "capi/boundary.h"
#include "capi/model_handle.h"
#include "chat/history/history.h"
#include "model/check_tokens.h"

namespace lowbit::capi {
namespace {

constexpr float kLargestBias = 100;

static_assert(LOWBIT_TOOL_CHOICE_AUTO == static_cast<int>(ToolChoice::automatic) &&
              LOWBIT_TOOL_CHOICE_NONE == static_cast<int>(ToolChoice::none) &&
              LOWBIT_TOOL_CHOICE_REQUIRED == static_cast<int>(ToolChoice::required));

SamplingOptions sampling_from_c(const lowbit_sampling& sampling) {
  return {.temperature = sampling.temperature,
          .top_k = sampling.top_k,
          .top_p = sampling.top_p,
          .min_p = sampling.min_p,
          .repeat_penalty = sampling.repeat_penalty,
          .presence_penalty = sampling.presence_penalty,
          .frequency_penalty = sampling.frequency_penalty,
          .penalty_window = sampling.penalty_window,
          .seed = sampling.seed == LOWBIT_RANDOM_SEED ? std::nullopt : std::optional(sampling.seed)};
}

std::vector<LogitBias> biases_of(const lowbit_request_options& given, size_t vocabulary) {
  std::vector<LogitBias> biases;
  for (const auto& [token, bias] : array_of(given.logit_biases, given.logit_bias_count, "logit_biases")) {
    if (static_cast<size_t>(token) >= vocabulary) {
      fail("token {} has a logit bias, but is outside the model's vocabulary of {}", token, vocabulary);
    }
    if (std::isnan(bias) || std::abs(bias) > kLargestBias) {
      refuse_argument("the logit bias of token {0} is {1}, but must be from -{2} to {2}", token, bias, kLargestBias);
    }
    biases.push_back({token, bias});
  }
  return biases;
}

GenerationOptions generation_options_of(const LoadedModel& loaded, const lowbit_request_options& given) {
  GenerationOptions options = loaded.text().defaults();
  options.sampling = sampling_from_c(read_struct(given.sampling, "sampling", sampling_to_c(options.sampling)));
  const Sampler checked(options.sampling);
  options.max_tokens = given.max_tokens != 0 ? given.max_tokens : kUnlimited;
  for (const char* stop : array_of(given.stop_strings, given.stop_string_count, "stop_strings")) {
    if (*required(stop, "a stop string") == '\0') refuse_argument("a stop string is empty");
    options.stop_strings.emplace_back(stop);
  }
  if (given.ignore_stop_tokens != 0) options.stop_tokens.clear();
  options.penalizes_prompt = given.penalize_reply_only == 0;
  options.biases = biases_of(given, loaded.model().spec().vocabulary);
  return options;
}

std::optional<ReplySchema> schema_of(const lowbit_request_options& given) {
  if (given.schema_json == nullptr) return std::nullopt;
  return ReplySchema{parse_json(given.schema_json, "the schema"), given.strict_schema != 0};
}

void choose_tools(const lowbit_request_options& given, ChatRequest& request) {
  if (given.tool_choice < LOWBIT_TOOL_CHOICE_AUTO || given.tool_choice > LOWBIT_TOOL_CHOICE_REQUIRED) {
    refuse_argument("tool_choice is {}, which is none of LOWBIT_TOOL_CHOICE_*", given.tool_choice);
  }
  request.tool_choice = static_cast<ToolChoice>(given.tool_choice);
  request.may_call_several = given.single_tool_call == 0;
  std::vector<std::string> names;
  for (const char* name : array_of(given.allowed_tools, given.allowed_tool_count, "allowed_tools")) {
    names.emplace_back(required(name, "an allowed tool"));
  }
  if (!names.empty()) request.allowed_tools = std::move(names);
}

/// The last message, as the start of the reply that continues it.
ChatReply message_start_of(const ChatModel& model, const ChatRequest& request, const ReplyLayout& layout) {
  const Json& last = request.messages.back();
  std::string text(read_history(Json::array({last}), model.chat_template()).back().text.view());
  if (layout.thinking == Thinking::has_begun) {
    const std::string_view opener = layout.frame.thinking_opener;
    text.erase(0, text.find_first_not_of(kWhitespace, text.find(opener) + opener.size()));
    return {std::move(text), "", {}};
  }
  const Json& reasoning = member(last, "reasoning_content");
  return {reasoning.is_string() ? reasoning.get<std::string>() : "", std::move(text), {}};
}

}  // namespace

lowbit_sampling sampling_to_c(const SamplingOptions& sampling) {
  return {.size = sizeof(lowbit_sampling),
          .temperature = sampling.temperature,
          .top_k = sampling.top_k,
          .top_p = sampling.top_p,
          .min_p = sampling.min_p,
          .repeat_penalty = sampling.repeat_penalty,
          .presence_penalty = sampling.presence_penalty,
          .frequency_penalty = sampling.frequency_penalty,
          .penalty_window = sampling.penalty_window,
          .seed = sampling.seed.value_or(LOWBIT_RANDOM_SEED)};
}

ChatRequest read_chat(const char* messages_json, const char* tools_json, int32_t think) {
  if (think < LOWBIT_THINK_DEFAULT || think > LOWBIT_THINK_OFF) {
    refuse_argument("think is {}, which is none of LOWBIT_THINK_*", think);
  }
  ChatRequest request;
  if (think != LOWBIT_THINK_DEFAULT) request.think = think == LOWBIT_THINK_ON;
  if (tools_json != nullptr) {
    request.tools = parse_json(tools_json, "the list of tools");
    if (!request.tools.is_array()) fail("the tools must be an array, in OpenAI's form");
  }
  request.messages = parse_json(messages_json, "the list of messages");
  return request;
}

lowbit_request prepare_tokens(const std::shared_ptr<const LoadedModel>& loaded, const lowbit_request_options& given) {
  if (given.think != 0 || given.reasoning_effort != nullptr || given.tools_json != nullptr ||
      given.allowed_tool_count != 0 || given.tool_choice != 0 || given.single_tool_call != 0) {
    refuse_argument("the options for tools and reasoning need messages_json, and this request has a prompt");
  }
  const std::span<const Token> tokens = array_of(given.prompt, given.prompt_length, "prompt");
  check_tokens(tokens, loaded->model().spec().vocabulary);
  Prompt prompt;
  prompt.ids.assign(tokens.begin(), tokens.end());
  PreparedChat chat = prepare_raw(loaded->text(), std::move(prompt), generation_options_of(*loaded, given),
                                  schema_of(given), given.unlisted_properties != 0);
  chat.options.continues_text = given.continues_text != 0;
  return {loaded, std::move(chat), {}, text_or_empty(given.cache_scope)};
}

lowbit_request prepare_messages(const lowbit_model& model, const lowbit_request_options& given) {
  if (given.prompt != nullptr || given.prompt_length != 0) refuse_argument("give messages_json or a prompt, not both");
  const ChatModel& chat_model = model.chat();
  ChatRequest request = read_chat(given.messages_json, given.tools_json, given.think);
  choose_tools(given, request);
  request.schema = schema_of(given);
  request.admits_unlisted = given.unlisted_properties != 0;
  request.effort = text_or_empty(given.reasoning_effort);
  if (given.continues_text != 0) request.end = PromptEnd::last_message;

  PreparedChat chat = chat_model.prepare(request, generation_options_of(*model.loaded, given));
  check_prompt_tokens(chat.prompt.ids, !chat.options.pictures.empty(), model.loaded->model().spec().vocabulary);
  ChatReply start = given.continues_text != 0 ? message_start_of(chat_model, request, *chat.layout) : ChatReply{};
  return {model.loaded, std::move(chat), std::move(start), text_or_empty(given.cache_scope)};
}

void check_request(const lowbit_request& request, const LoadedModel& loaded, const Context& context) {
  if (request.loaded.get() != &loaded) fail("the request was made for another model");
  check_prompt_length(request.chat.prompt.ids.size(), context);
}

}  // namespace lowbit::capi
