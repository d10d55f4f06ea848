#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include <fmt/format.h>

#include "server/fields/chat_fields.h"
#include "server/fields/common_fields.h"
#include "server/fields/content_fields.h"
#include "server/fields/foreign_fields.h"
#include "server/memory_estimates.h"
#include "server/protocols/protocols.h"
#include "server/protocols/response_store.h"

namespace lowbit {
namespace {

constexpr std::string_view kResponsePrefix = "resp_";

/// Turns the items of "input" into messages. An assistant's reasoning, text and calls are separate items.
class ItemReader {
 public:
  ItemReader(const ModelCall& call, ResponseStore& store)
      : call_(call), store_(store), memory_(call.account, "stored responses") {}

  Json read(const Field& input, const Field& previous_id) {
    if (const auto id = previous_id.text()) {
      const auto previous = store_.find(call_.key, *id);
      if (!previous) {
        throw ApiError(400, fmt::format("previous response with id '{:.100}' not found", *id),
                       "previous_response_not_found", previous_id.name());
      }
      messages_ = parse_stored(previous->messages);
    }
    if (input.json().is_string()) {
      messages_.push_back({{"role", "user"}, {"content", *input.text()}});
    } else {
      for (const Field& item : (previous_id ? input : input.required()).items()) add(item);
    }
    return std::move(messages_);
  }

 private:
  Json parse_stored(const std::string& text) {
    memory_.grow(bytes_to_parse(text));
    return parse_json(text, "a stored response");
  }

  void add(const Field& item) {
    const std::string type = item["type"].text().value_or(item["role"] || !item["id"] ? "message" : "item_reference");
    if (type == "message") return add_message(item);
    if (type == "item_reference") return add_stored_item(item["id"].required());
    if (type == "reasoning") {
      is_in_reply_ = false;
      const Field parts = item["content"].is_blank() ? item["summary"] : item["content"];
      if (!parts.is_blank()) reply()["reasoning_content"] = read_text_parts(parts, {"reasoning_text", "summary_text"});
    } else if (type == "function_call") {
      const Json function = {{"name", *item["name"].required().text()},
                             {"arguments", item["arguments"].text().value_or("")}};
      reply()["tool_calls"].push_back({{"id", *item["call_id"].required().text()}, {"function", function}});
    } else if (type == "function_call_output") {
      is_in_reply_ = false;
      messages_.push_back({{"role", "tool"},
                           {"content", read_content(item["output"].required(), {"input_text"}, "input_image")},
                           {"tool_call_id", *item["call_id"].required().text()}});
    } else {
      item["type"].refuse_unsupported(
          "must be message, reasoning, function_call, function_call_output or item_reference");
    }
  }

  void add_message(const Field& item) {
    const std::string role = *item["role"].required().text();
    const Json text =
        read_content(item["content"].required(), {"input_text", "output_text", "text", "refusal"}, "input_image");
    if (role != "user" && role != "assistant" && role != "system" && role != "developer") {
      item["role"].refuse("must be system, developer, user or assistant");
    }
    is_in_reply_ = is_in_reply_ && role == "assistant" && messages_.back()["content"] == Json("");
    if (role == "assistant") {
      reply()["content"] = text;
    } else {
      messages_.push_back({{"role", role == "user" ? "user" : "system"}, {"content", text}});
    }
  }

  /// An item's id is a prefix, its response's id without the prefix, and its index: msg_ABC_0.
  void add_stored_item(const Field& reference) {
    const std::string id = *reference.text();
    const size_t start = id.find('_') + 1;
    if (const auto stored =
            store_.find(call_.key, std::string(kResponsePrefix) + id.substr(start, id.rfind('_') - start))) {
      const Json response = parse_stored(stored->response);
      for (const Json& item : response["output"]) {
        if (item["id"] == id) return add(Field(item));
      }
    }
    throw ApiError(404, fmt::format("item with id '{:.100}' not found", id), "not_found", reference.name());
  }

  /// The assistant's message that the items so far belong to, or a new one.
  Json& reply() {
    if (!std::exchange(is_in_reply_, true)) messages_.push_back({{"role", "assistant"}, {"content", ""}});
    return messages_.back();
  }

  const ModelCall& call_;
  ResponseStore& store_;
  MemoryLease memory_;
  Json messages_ = Json::array();
  bool is_in_reply_ = false;
};

Json read_function_tools(const Field& tools) {
  Json converted;
  for (const Field& tool : tools.items()) {
    if (*tool["type"].required().text() != "function")
      tool["type"].refuse_unsupported("must be function: the server runs no tools");
    Json function = {{"name", *tool["name"].required().text()},
                     {"description", tool["description"].text().value_or("")}};
    if (tool["parameters"]) function["parameters"] = tool["parameters"].json();
    if (tool["strict"].boolean().value_or(false)) function["strict"] = true;
    converted.push_back({{"type", "function"}, {"function", std::move(function)}});
  }
  return converted;
}

/// A response repeats most of its request.
Json response_in_progress(const ModelCall& call, const GenerationOptions& options) {
  Json response = {{"id", fresh_id(kResponsePrefix)},
                   {"object", "response"},
                   {"created_at", std::time(nullptr)},
                   {"status", "in_progress"},
                   {"error", nullptr},
                   {"incomplete_details", nullptr},
                   {"model", call.model_name()},
                   {"output", Json::array()},
                   {"usage", nullptr},
                   {"truncation", "disabled"},
                   {"temperature", options.sampling.temperature},
                   {"top_p", options.sampling.top_p}};
  const Json defaults = {{"instructions", nullptr},
                         {"max_output_tokens", nullptr},
                         {"metadata", Json::object()},
                         {"parallel_tool_calls", true},
                         {"previous_response_id", nullptr},
                         {"reasoning", nullptr},
                         {"store", true},
                         {"text", {{"format", {{"type", "text"}}}}},
                         {"tool_choice", "auto"},
                         {"tools", Json::array()}};
  for (const auto& [name, value] : defaults.items()) {
    response[name] = call.body[name.c_str()] ? call.body[name.c_str()].json() : value;
  }
  return response;
}

class ResponsesWriter final : public ChatResponseWriter {
 public:
  /// `history` is what a later request gets before this reply.
  ResponsesWriter(const PreparedChat& chat, bool streams, const ModelCall& call, ResponseStore& store, Json history)
      : ChatResponseWriter(chat, streams, call.account),
        response_(with_warnings(response_in_progress(call, chat.options))),
        store_(store),
        key_(call.key),
        history_(std::move(history)) {}

  void write_end(const Usage& usage, JsonStream& out) override {
    const char* status = is_complete() ? "completed" : "incomplete";
    close_item(status, out);
    response_["status"] = status;
    if (!is_complete()) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    response_["usage"] = {{"input_tokens", usage.prompt_tokens},
                          {"input_tokens_details", {{"cached_tokens", usage.cached_tokens}, {"cache_write_tokens", 0}}},
                          {"output_tokens", usage.reply_tokens},
                          {"output_tokens_details", {{"reasoning_tokens", 0}}},
                          {"total_tokens", usage.prompt_tokens + usage.reply_tokens}};
    response_["timings"] = usage.timings();
    if (response_["store"] == true) store();
    if (!streams()) return out.push(serialized(response_));
    emit(status, {{"response", response_}}, out);
  }

  std::string error_event(const ApiError& error) override {
    response_["status"] = "failed";
    response_["error"] = {{"code", "server_error"}, {"message", error.what()}};
    return named_event({{"type", "response.failed"}, {"sequence_number", events_++}, {"response", response_}});
  }

 private:
  void write_start(JsonStream& out) override {
    for (const char* type : {"created", "in_progress"}) emit(type, {{"response", response_}}, out);
  }

  void write_event(const ChatEvent& event, JsonStream& out) override {
    if (const auto* thought = std::get_if<ReasoningDelta>(&event)) {
      if (open_kind_ != kReasoning)
        open_item(kReasoning, "rs", {{"type", "reasoning"}, {"summary", Json::array()}}, out);
      extend_item(thought->text, out);
    } else if (const auto* said = std::get_if<TextDelta>(&event)) {
      if (open_kind_ != kText) open_item(kText, "msg", {{"type", "message"}, {"role", "assistant"}}, out);
      extend_item(said->text, out);
    } else if (const auto* call = std::get_if<CallStarted>(&event)) {
      open_item(kCall, "fc", {{"type", "function_call"}, {"call_id", call->id}, {"name", call->name}}, out);
    } else if (const auto* arguments = std::get_if<CallArguments>(&event)) {
      extend_item(arguments->json, out);
    } else {
      close_item(std::holds_alternative<CallCut>(event) ? "incomplete" : "completed", out);
    }
  }

  void open_item(std::string_view kind, std::string_view id_prefix, Json item, JsonStream& out) {
    close_item("completed", out);
    open_kind_ = kind;
    item["id"] = fmt::format("{}_{}_{}", id_prefix, response_["id"].get<std::string>().substr(kResponsePrefix.size()),
                             response_["output"].size());
    item["status"] = "in_progress";
    item.update(kind == kCall ? Json{{"arguments", ""}} : Json{{"content", Json::array()}});
    item_ = std::move(item);
    emit("output_item.added", {{"output_index", response_["output"].size()}, {"item", item_}}, out);
    if (kind == kText) emit_for_item("content_part.added", {{"part", text_part()}}, out);
  }

  void extend_item(const std::string& text, JsonStream& out) {
    text_ += text;
    emit_for_item(fmt::format("{}.delta", open_kind_), {{"delta", text}}, out);
  }

  void close_item(const char* status, JsonStream& out) {
    if (open_kind_.empty()) return;
    const Json whole =
        open_kind_ == kCall ? Json{{"name", item_["name"]}, {"arguments", text_}} : Json{{"text", text_}};
    emit_for_item(fmt::format("{}.done", open_kind_), whole, out);
    if (open_kind_ == kText) emit_for_item("content_part.done", {{"part", text_part()}}, out);
    item_.update(open_kind_ == kCall ? whole : Json{{"content", Json::array({text_part()})}});
    item_["status"] = status;
    emit("output_item.done", {{"output_index", response_["output"].size()}, {"item", item_}}, out);
    response_["output"].push_back(std::move(item_));
    open_kind_ = {};
    text_.clear();
  }

  Json text_part() const {
    Json part = {{"type", open_kind_}, {"text", text_}};
    if (open_kind_ == kText) part.update({{"annotations", Json::array()}, {"logprobs", Json::array()}});
    return part;
  }

  void emit_for_item(std::string_view type, Json fields, JsonStream& out) {
    fields.update({{"item_id", item_["id"]}, {"output_index", response_["output"].size()}});
    if (open_kind_ != kCall) fields["content_index"] = 0;
    if (type.starts_with(kText)) fields["logprobs"] = Json::array();
    emit(type, fields, out);
  }

  void emit(std::string_view type, const Json& fields, JsonStream& out) {
    if (!streams()) return;
    Json event = {{"type", fmt::format("response.{}", type)}, {"sequence_number", events_++}};
    event.update(fields);
    out.push(named_event(event));
  }

  void store() {
    history_.push_back(reply().message());
    history_.back()["content"] = reply().content;
    if (store_.add(key_, response_["id"], {serialized(response_), serialized(history_)})) return;
    response_["store"] = false;
    response_["warnings"].push_back("the server has no room to store this response; send the whole input next time");
  }

  /// The kinds of item, by the names of their events.
  static constexpr std::string_view kReasoning = "reasoning_text";
  static constexpr std::string_view kText = "output_text";
  static constexpr std::string_view kCall = "function_call_arguments";

  Json response_;
  ResponseStore& store_;
  const size_t key_;
  Json history_;
  size_t events_ = 0;
  // The item that is being written.
  std::string_view open_kind_;
  Json item_;
  std::string text_;
};

GenerationRequest read_response(const ModelCall& call, ResponseStore& store) {
  const Field& body = call.body;
  refuse_foreign_fields(body);
  for (const char* name : {"background", "context_management", "conversation", "prompt", "top_logprobs"}) {
    const Field field = body[name];
    if (!field.is_blank() && field.json() != false && field.json() != 0)
      field.refuse_unsupported("is not supported; leave it out");
  }
  if (body["text"]["verbosity"].text().value_or("medium") != "medium")
    body["text"]["verbosity"].refuse_unsupported("is not supported; leave it out");
  for (const Field& wanted : body["include"].items()) {
    if (wanted.json() == "message.output_text.logprobs")
      wanted.refuse_unsupported("is not supported; use /v1/chat/completions");
  }
  GenerationRequest request(call);
  request.streams = body["stream"].boolean().value_or(false);
  ReplySpec job{{}, read_generation(body, call.model.defaults, call.model.vocabulary, 1)};
  job.cache_scope = read_cache_scope(body);

  // The writer keeps a copy of most fields, and of the history.
  request.memory.grow(bytes_to_copy(body.json()));
  ItemReader items(call, store);
  ChatRequest chat{.messages = items.read(body["input"], body["previous_response_id"]),
                   .tools = read_function_tools(body["tools"]),
                   .parameters_field = "parameters",
                   .schema = read_response_format(body["text"]["format"])};
  if (chat.messages.empty()) body["input"].refuse("must hold at least one item");
  request.memory.grow(bytes_to_copy(chat.messages));
  Json history = body["store"].boolean().value_or(true) ? chat.messages : Json();
  if (const auto instructions = body["instructions"].text(); instructions && !instructions->empty()) {
    chat.messages.insert(chat.messages.begin(), Json{{"role", "system"}, {"content", *instructions}});
  }
  read_tool_choice(body, chat);
  read_thinking(body, call.model.chat(), call.model.max_length, chat);

  const PreparedChat prepared = request.add_chat(std::move(chat), job, body["input"]);
  request.writer = std::make_unique<ResponsesWriter>(prepared, request.streams, call, store, std::move(history));
  return request;
}

HttpResponse answer_for_stored(const HttpRequest& request, size_t key, ResponseStore& store) {
  constexpr std::string_view kBeforeId = "/responses/";
  const std::string id = request.path.substr(request.path.find(kBeforeId) + kBeforeId.size());
  if (id.find('/') != std::string::npos) throw ApiError(404, "there is no such route below a response", "not_found");
  if (request.method == "DELETE") {
    if (store.remove(key, id)) return json_response({{"id", id}, {"object", "response"}, {"deleted", true}});
  } else if (const auto stored = store.find(key, id)) {
    return {.content_type = "application/json", .body = stored->response};
  }
  throw ApiError(404, fmt::format("response with id '{:.100}' not found", id), "not_found");
}

}  // namespace

Protocol openai_responses_protocol(Api& api) {
  const auto store = std::make_shared<ResponseStore>(api.budget);
  const auto for_stored = [&api, store](const HttpRequest& request) {
    return answer_for_stored(request, *api.access.key_index(request), *store);
  };
  return {{api.post("/v1/responses", [store](const ModelCall& call) { return read_response(call, *store); }),
           {"GET", "/v1/responses/*", for_stored},
           {"DELETE", "/v1/responses/*", for_stored}}};
}

}  // namespace lowbit
