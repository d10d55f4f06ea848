#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "server/fields/chat_fields.h"
#include "server/fields/common_fields.h"
#include "server/fields/foreign_fields.h"
#include "server/memory_estimates.h"
#include "server/protocols/choices.h"
#include "server/protocols/protocols.h"
#include "server/token_spelling.h"

namespace lowbit {
namespace {

Json chunk_fields(Json delta, Json finish_reason = nullptr) {
  return {{"delta", std::move(delta)}, {"finish_reason", std::move(finish_reason)}};
}

class ChatChoiceWriter final : public ChoiceWriter {
 public:
  ChatChoiceWriter(ReplyParser parser, bool is_scored, const Tokenizer& tokenizer)
      : parser_(std::move(parser)), tokenizer_(tokenizer), is_scored_(is_scored) {}

  std::vector<Choice> chunks(const ReplyEvent& event) override {
    std::vector<Choice> chunks;
    if (!std::exchange(has_begun_, true)) chunks.push_back({chunk_fields({{"role", "assistant"}, {"content", ""}})});
    std::vector<Json> deltas;
    for (const ChatEvent& parsed : event.end ? parser_.finish(event.text) : parser_.push(event.text)) {
      if (Json delta = delta_of(parsed); !delta.is_null()) deltas.push_back(std::move(delta));
    }
    if (deltas.empty() && !event.scores.empty()) deltas.push_back(Json::object());
    for (const Json& delta : deltas) {
      chunks.push_back(&delta == &deltas.front() ? with_logprobs(chunk_fields(delta), event.scores)
                                                 : Choice{chunk_fields(delta)});
    }
    if (event.end) chunks.push_back({chunk_fields(Json::object(), reason_for(*event.end))});
    return chunks;
  }

  Choice whole(const ReplyEvent& events) override {
    ChatReply reply;
    for (const ChatEvent& parsed : parser_.finish(events.text)) reply.add(parsed);
    calls_ = reply.calls.size();
    return with_logprobs({{"message", reply.message()}, {"finish_reason", reason_for(*events.end)}}, events.scores);
  }

 private:
  /// Null for an event that a client is not told of.
  Json delta_of(const ChatEvent& event) {
    if (const auto* thought = std::get_if<ReasoningDelta>(&event)) return {{"reasoning_content", thought->text}};
    if (const auto* said = std::get_if<TextDelta>(&event)) return {{"content", said->text}};
    if (std::holds_alternative<CallCut>(event)) has_cut_call_ = true;
    Json call;
    if (const auto* started = std::get_if<CallStarted>(&event)) {
      call = ToolCall{started->id, started->name}.json();
      ++calls_;
    }
    if (const auto* arguments = std::get_if<CallArguments>(&event))
      call = {{"function", {{"arguments", arguments->json}}}};
    if (call.is_null()) return call;
    call["index"] = calls_ - 1;
    return {{"tool_calls", Json::array({std::move(call)})}};
  }

  Choice with_logprobs(Json fields, const std::vector<ScoredToken>& scores) const {
    if (!is_scored_) return {std::move(fields)};
    const auto entry = [this, &scores](size_t index) {
      Json result = logprob_of(scores[index]);
      Json& likeliest = result["top_logprobs"] = Json::array();
      for (const TokenLogprob& other : scores[index].likeliest) likeliest.push_back(logprob_of(other));
      return result;
    };
    return {std::move(fields), {{"content", {scores.size(), entry}}}};
  }

  Json logprob_of(const TokenLogprob& chance) const {
    const std::string_view piece = tokenizer_.piece(chance.token);
    return {{"token", token_spelling(piece)},
            {"logprob", chance.log_probability},
            {"bytes", std::vector<uint8_t>(piece.begin(), piece.end())}};
  }

  /// A stream cannot take back a call that a stop string has cut, so it tells the client not to trust the reply.
  const char* reason_for(const ReplyEnd& end) const {
    if (has_cut_call_) return "length";
    return calls_ > 0 && has_stopped(end.finish) ? "tool_calls" : finish_reason(end.finish);
  }

  ReplyParser parser_;
  const Tokenizer& tokenizer_;
  const bool is_scored_;
  bool has_begun_ = false;
  bool has_cut_call_ = false;
  size_t calls_ = 0;
};

/// vLLM asks for a continuation in the body, and Mistral, DeepSeek and Qwen in the last message.
PromptEnd read_prompt_end(const Field& body) {
  const std::vector<Field> messages = body["messages"].items();
  const Field opens_turn = body["add_generation_prompt"];
  Field continues = body["continue_final_message"];
  for (const Field& message : messages) {
    const Field asks = message["prefix"].or_else(message["partial"]);
    if (!asks.boolean().value_or(false)) continue;
    if (&message != &messages.back()) asks.refuse_unsupported("is for the last message alone");
    continues = continues.or_else(asks);
  }
  if (!continues.boolean().value_or(false))
    return opens_turn.boolean().value_or(true) ? PromptEnd::new_turn : PromptEnd::closed_turn;
  if (opens_turn.boolean().value_or(false)) opens_turn.refuse_conflict_with(continues);
  if (messages.empty() || messages.back()["role"].json() != "assistant")
    continues.refuse("needs a last message from the assistant");
  return PromptEnd::last_message;
}

void refuse_other_variables(const Field& variables, const ChatTemplate& chat_template) {
  for (const auto& item : variables.json().items()) {
    const std::string& name = item.key();
    if (name == "enable_thinking" || name == "thinking" || name == "reasoning_effort" || !chat_template.reads(name))
      continue;
    variables[name.c_str()].refuse_unsupported("would change the prompt, and is not supported");
  }
}

GenerationRequest read_chat_completion(const ModelCall& call) {
  const Field& body = call.body;
  refuse_foreign_fields(body, {"continue_final_message"});
  GenerationRequest request(call);
  ChoicesWriter& writer =
      ChoicesWriter::attach(request, call, {"chatcmpl-", "chat.completion", "chat.completion.chunk"});
  if (body["echo"].boolean().value_or(false)) body["echo"].refuse_unsupported("is for /v1/completions");
  if (!body["suffix"].text().value_or("").empty()) body["suffix"].refuse_unsupported("is for /v1/completions");

  ReplySpec job{{}, read_generation(body, call.model.defaults, call.model.vocabulary, 1), read_top_logprobs(body)};
  job.cache_scope = read_cache_scope(body);
  const MemoryLease copy(call.account, "the messages", bytes_to_copy(body.json()));
  ChatRequest chat = read_openai_chat(call);
  chat.schema = read_response_format(body["response_format"]);
  const PreparedChat prepared = request.add_chat(std::move(chat), job, body["messages"]);

  writer.warnings = prepared.warnings;
  for (size_t choice = 0; choice < request.jobs.size(); ++choice) {
    writer.choices.push_back(std::make_unique<ChatChoiceWriter>(prepared.parser(choice), job.alternatives.has_value(),
                                                                call.model.tokenizer));
  }
  return request;
}

}  // namespace

ChatRequest read_openai_chat(const ModelCall& call) {
  const Field& body = call.body;
  const ChatModel& model = call.model.chat();
  ChatRequest chat{.tools = read_tools(body["tools"])};
  read_tool_choice(body, chat);
  for (const Field& message : body["messages"].required().items()) {
    chat.messages.push_back(read_message(message));
    if (chat.messages.back()["role"] != "assistant" && chat.messages.back()["role"] != "tool")
      message["content"].required();
  }
  chat.end = read_prompt_end(body);
  read_thinking(body, model, call.model.max_length, chat);
  refuse_other_variables(body["chat_template_kwargs"], model.chat_template());
  if (body["add_special_tokens"].boolean().value_or(false)) {
    body["add_special_tokens"].refuse_unsupported("is for a 'prompt'; the chat template places the special tokens");
  }
  if (!body["prompt"].is_blank()) body["prompt"].refuse_conflict_with(body["messages"]);
  return chat;
}

Protocol openai_chat_protocol(Api& api) {
  return {{api.post("/v1/chat/completions", read_chat_completion)}};
}

}  // namespace lowbit
