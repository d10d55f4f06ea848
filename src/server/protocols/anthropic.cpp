#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <fmt/format.h>

#include "server/fields/common_fields.h"
#include "server/fields/content_fields.h"
#include "server/memory_estimates.h"
#include "server/protocols/protocols.h"

namespace lowbit {
namespace {

/// On this code, Anthropic's clients send whole conversations, and stop asking the server to hold them.
constexpr const char* kNoThreads = "thread_unsupported_request";

Json anthropic_error(const ApiError& error) {
  static const std::map<int, const char*> types = {{401, "authentication_error"}, {403, "permission_error"},
                                                   {404, "not_found_error"},      {413, "request_too_large"},
                                                   {429, "rate_limit_error"},     {503, "overloaded_error"}};
  const auto known = types.find(error.status());
  const char* type = known != types.end()    ? known->second
                     : error.status() >= 500 ? "api_error"
                                             : "invalid_request_error";
  // Clients match this wording of Anthropic's to shorten the conversation and retry.
  const std::string prefix = error.api_code() == "context_length_exceeded" ? "prompt is too long: " : "";
  Json body = {{"type", "error"}, {"error", {{"type", type}, {"message", prefix + error.what()}}}};
  if (error.api_code() == kNoThreads) body["error"]["details"] = {{"error_code", kNoThreads}};
  return body;
}

/// Turns one of Anthropic's messages into OpenAI's, in which each tool's result is a message of its own.
void add_anthropic_message(const Field& message, ChatRequest& chat) {
  const std::string role = *message["role"].required().text();
  if (role != "user" && role != "assistant" && role != "system") message["role"].refuse("must be user or assistant");
  const Field content = message["content"].required();
  if (!content.json().is_array()) return chat.add_message(role, *content.text());

  Json converted = {{"role", role}, {"content", ""}};
  const auto append = [&](const char* key, const Field& text) {
    Json& held = converted[key];
    if (held.is_null()) held = "";
    append_text(held, *text.required().text());
  };
  bool has_results = false;
  for (const Field& block : content.items()) {
    const std::string type = *block["type"].required().text();
    if (type == "text") {
      append("content", block["text"]);
    } else if (type == "document" && block["source"]["type"].json() == "text") {
      append("content", block["source"]["data"]);
    } else if (type == "image") {
      append_picture(converted["content"], block);
    } else if (type == "thinking") {
      append("reasoning_content", block["thinking"]);
    } else if (type == "tool_use") {
      const Json function = {{"name", *block["name"].required().text()}, {"arguments", block["input"].json()}};
      converted["tool_calls"].push_back({{"id", *block["id"].required().text()}, {"function", function}});
    } else if (type == "tool_result") {
      Json result = read_content(block["content"], {"text"}, "image");
      if (block["is_error"].boolean().value_or(false)) {
        if (result.is_array()) result.insert(result.begin(), Json{{"type", "text"}, {"text", "Error: "}});
        if (result.is_string()) result.get_ref<std::string&>().insert(0, "Error: ");
      }
      chat.add_content("tool", std::move(result));
      chat.messages.back()["tool_call_id"] = *block["tool_use_id"].required().text();
      has_results = true;
    } else if (type != "redacted_thinking") {
      block["type"].refuse_unsupported(
          "must be text, image, thinking, tool_use or tool_result: the model takes no other");
    }
  }
  if (!has_results || converted != Json{{"role", role}, {"content", ""}}) chat.messages.push_back(std::move(converted));
}

void read_anthropic_tools(const Field& body, ChatRequest& chat) {
  chat.parameters_field = "input_schema";
  for (const Field& tool : body["tools"].items()) {
    if (tool["type"].text().value_or("custom") != "custom")
      tool["type"].refuse_unsupported("must be custom: the server runs no tools");
    Json function = {{"name", *tool["name"].required().text()},
                     {"description", tool["description"].text().value_or("")},
                     {"parameters", tool["input_schema"].required().json()}};
    if (tool["strict"].boolean().value_or(false)) function["strict"] = true;
    chat.tools.push_back({{"type", "function"}, {"function", std::move(function)}});
  }
  const Field choice = body["tool_choice"];
  const std::string type = choice ? *choice["type"].required().text() : "auto";
  if (type != "auto" && type != "any" && type != "tool" && type != "none")
    choice["type"].refuse("must be auto, any, tool or none");
  if (type != "auto") chat.tool_choice = type == "none" ? ToolChoice::none : ToolChoice::required;
  if (type == "tool") chat.allowed_tools = {*choice["name"].required().text()};
  chat.may_call_several = !choice["disable_parallel_tool_use"].boolean().value_or(type == "tool");
}

/// Claude Code starts it with a line for Anthropic's billing, which differs in each request and so would leave no
/// prefix to reuse.
std::string read_system_prompt(const Field& system) {
  std::string text = read_text_parts(system, {"text"});
  const size_t line_end = text.find('\n');
  const bool is_billing_line =
      text.starts_with("x-anthropic-billing-header:") && line_end != std::string::npos && text[line_end - 1] == ';';
  return is_billing_line ? text.substr(line_end + 1) : text;
}

ChatRequest read_anthropic_chat(const Field& body) {
  if (body["thread"]) refuse("thread", "is not supported; send the whole conversation each time", kNoThreads);
  for (const char* name : {"mcp_servers", "container", "compaction", "resumption"}) {
    if (!body[name].is_blank()) body[name].refuse_unsupported("is not supported; leave it out");
  }
  ChatRequest chat;
  if (!body["system"].is_blank()) chat.add_message("system", read_system_prompt(body["system"]));
  const std::vector<Field> messages = body["messages"].required().items();
  if (messages.empty()) body["messages"].refuse("must hold at least one message");
  for (const Field& message : messages) add_anthropic_message(message, chat);
  const Json& last = chat.messages.back();
  if (last["role"] == "assistant" && !last.contains("tool_calls")) chat.end = PromptEnd::last_message;
  read_anthropic_tools(body, chat);

  // Clients that do not ask for thinking expect the first block to be the text.
  chat.think = body["thinking"]["type"].text().value_or("disabled") != "disabled";
  chat.effort = body["output_config"]["effort"].text().value_or("");
  if (const Field format = body["output_config"]["format"].or_else(body["output_format"])) {
    chat.schema = {format["schema"].required().json(), false, format["schema"].name()};
  }
  return chat;
}

class AnthropicWriter final : public ChatResponseWriter {
 public:
  AnthropicWriter(const PreparedChat& chat, bool streams, const ModelCall& call)
      : ChatResponseWriter(chat, streams, call.account),
        message_({{"id", fresh_id("msg_")},
                  {"type", "message"},
                  {"role", "assistant"},
                  {"model", call.model_name()},
                  {"content", Json::array()},
                  {"stop_reason", nullptr},
                  {"stop_sequence", nullptr},
                  {"usage", {{"input_tokens", chat.prompt.ids.size()}, {"output_tokens", 0}}}}) {}

  void write_end(const Usage& usage, JsonStream& out) override {
    close_block(out);
    const Json stop = {{"stop_reason", stop_reason()},
                       {"stop_sequence", stop_reason() == "stop_sequence" ? Json(end().stop_string) : Json()}};
    // Anthropic counts cached tokens apart from the others.
    const Json tokens = {{"input_tokens", usage.prompt_tokens - usage.cached_tokens},
                         {"cache_creation_input_tokens", 0},
                         {"cache_read_input_tokens", usage.cached_tokens},
                         {"output_tokens", usage.reply_tokens}};
    if (streams()) {
      out.push(
          named_event({{"type", "message_delta"}, {"delta", stop}, {"usage", tokens}, {"timings", usage.timings()}}));
      return out.push(named_event({{"type", "message_stop"}}));
    }
    message_.update(stop);
    message_["usage"] = tokens;
    message_["timings"] = usage.timings();
    out.push(serialized(with_warnings(std::move(message_))));
  }

  std::string error_event(const ApiError& error) override { return named_event(anthropic_error(error)); }
  std::string keep_alive() override { return named_event({{"type", "ping"}}); }

 private:
  void write_start(JsonStream& out) override {
    if (streams()) out.push(named_event({{"type", "message_start"}, {"message", with_warnings(message_)}}));
  }

  void write_event(const ChatEvent& event, JsonStream& out) override {
    if (const auto* thought = std::get_if<ReasoningDelta>(&event)) {
      if (open_type_ != "thinking") open_block({{"type", "thinking"}, {"thinking", ""}, {"signature", ""}}, out);
      extend_block("thinking_delta", "thinking", thought->text, out);
    } else if (const auto* said = std::get_if<TextDelta>(&event)) {
      if (open_type_ != "text") open_block({{"type", "text"}, {"text", ""}}, out);
      extend_block("text_delta", "text", said->text, out);
    } else if (const auto* call = std::get_if<CallStarted>(&event)) {
      open_block({{"type", "tool_use"}, {"id", call->id}, {"name", call->name}, {"input", Json::object()}}, out);
    } else if (const auto* arguments = std::get_if<CallArguments>(&event)) {
      if (streams()) return extend_block("input_json_delta", "partial_json", arguments->json, out);
      message_["content"].back()["input"] = parse_json(arguments->json, "a call's arguments");
    } else {
      close_block(out);
    }
  }

  void open_block(Json block, JsonStream& out) {
    close_block(out);
    open_type_ = block["type"];
    if (!streams()) return message_["content"].push_back(std::move(block));
    out.push(named_event({{"type", "content_block_start"}, {"index", index_}, {"content_block", std::move(block)}}));
  }

  /// Unless it streams, a block gets all of its text at once.
  void extend_block(const char* type, const char* key, const std::string& text, JsonStream& out) {
    if (streams()) {
      out.push(
          named_event({{"type", "content_block_delta"}, {"index", index_}, {"delta", {{"type", type}, {key, text}}}}));
    } else {
      message_["content"].back()[key] = text;
    }
  }

  void close_block(JsonStream& out) {
    if (std::exchange(open_type_, "").empty()) return;
    if (streams()) out.push(named_event({{"type", "content_block_stop"}, {"index", index_}}));
    ++index_;
  }

  std::string_view stop_reason() const {
    if (end().finish == Finish::context_full) return "model_context_window_exceeded";
    if (!is_complete()) return "max_tokens";
    if (!reply().calls.empty()) return "tool_use";
    return end().finish == Finish::stop_string ? "stop_sequence" : "end_turn";
  }

  Json message_;
  std::string open_type_;  ///< Of the block that is being written. Empty if there is none.
  size_t index_ = 0;
};

GenerationRequest read_anthropic_message(const ModelCall& call) {
  const Field& body = call.body;
  GenerationRequest request(call);
  request.streams = body["stream"].boolean().value_or(false);
  ReplySpec job{{}, read_generation(body, call.model.defaults, call.model.vocabulary, 1)};
  add_stop_strings(body["stop_sequences"], job.options.stop_strings);
  job.cache_scope = read_cache_scope(body);

  const MemoryLease copy(call.account, "the messages", bytes_to_copy(body.json()));
  PreparedChat prepared = request.add_chat(read_anthropic_chat(body), job, body["messages"], ThinkingSwitch::preferred);
  // The protocol demands a budget wherever thinking is on, so it cannot be refused.
  if (body["thinking"]["budget_tokens"] && call.model.chat().is_known_to_think()) {
    prepared.warnings.emplace_back("'thinking.budget_tokens' is not enforced; 'max_tokens' limits the whole reply");
  }
  if (!body["context_management"].is_blank())
    prepared.warnings.emplace_back("'context_management' is not applied; the model sees every message");
  request.writer = std::make_unique<AnthropicWriter>(prepared, request.streams, call);
  return request;
}

HttpResponse count_tokens(const ModelCall& call) {
  const MemoryLease copy(call.account, "the messages", bytes_to_copy(call.body.json()));
  return json_response(
      {{"input_tokens", render_for(call, read_anthropic_chat(call.body), call.body["messages"]).ids.size()}});
}

}  // namespace

Protocol anthropic_protocol(Api& api) {
  return {{api.post("/v1/messages", read_anthropic_message), api.post("/v1/messages/count_tokens", count_tokens)},
          anthropic_error,
          "/v1/messages"};
}

}  // namespace lowbit
