#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <fmt/format.h>

#include "base/stopwatch.h"
#include "server/fields/chat_fields.h"
#include "server/fields/common_fields.h"
#include "server/fields/content_fields.h"
#include "server/fields/foreign_fields.h"
#include "server/memory_estimates.h"
#include "server/protocols/protocols.h"

namespace lowbit {
namespace {

/// The two routes differ in where a reply's text goes: in "message", or in "response".
enum class OllamaRoute { chat, generate };

Json ollama_error(const ApiError& error) {
  return {{"error", error.what()}};
}

Json ollama_chunk(OllamaRoute route, const std::string& model, const ChatReply& part, size_t first_call = 0) {
  Json text = {{route == OllamaRoute::chat ? "content" : "response", part.content}};
  if (!part.reasoning.empty()) text["thinking"] = part.reasoning;
  for (const ToolCall& call : part.calls) {
    const Json function = {
        {"index", first_call++}, {"name", call.name}, {"arguments", parse_json(call.arguments, "a call's arguments")}};
    text["tool_calls"].push_back({{"id", call.id}, {"function", function}});
  }
  Json chunk = {{"model", model}, {"created_at", utc_time(std::time(nullptr))}};
  if (route == OllamaRoute::chat) chunk["message"]["role"] = "assistant";
  (route == OllamaRoute::chat ? chunk["message"] : chunk).update(text);
  chunk["done"] = false;
  return chunk;
}

class OllamaWriter final : public ChatResponseWriter {
 public:
  OllamaWriter(OllamaRoute route, const PreparedChat& chat, bool streams, const ModelCall& call)
      : ChatResponseWriter(chat, streams, call.account), route_(route), model_(call.model_name()) {}

  void write_end(const Usage& usage, JsonStream& out) override {
    const auto nanoseconds = [](double seconds) { return static_cast<int64_t>(seconds * 1e9); };
    Json last = with_warnings(ollama_chunk(route_, model_, streams() ? ChatReply() : reply()));
    last.update({{"done", true},
                 {"done_reason", has_stopped(end().finish) ? "stop" : "length"},
                 {"total_duration", nanoseconds(stopwatch_.seconds())},
                 {"load_duration", 0},
                 {"prompt_eval_count", usage.prompt_tokens},
                 {"prompt_eval_duration", nanoseconds(usage.prefill_seconds)},
                 {"eval_count", usage.reply_tokens},
                 {"eval_duration", nanoseconds(usage.decode_seconds)}});
    out.push(line(last));
  }

  const char* stream_type() const override { return "application/x-ndjson"; }
  std::string error_event(const ApiError& error) override { return line(ollama_error(error)); }
  std::string keep_alive() override { return line(ollama_chunk(route_, model_, {})); }

 private:
  static std::string line(const Json& chunk) { return serialized(chunk) + '\n'; }

  /// The protocol has a call's arguments as an object, so a call is sent when it is whole.
  void write_event(const ChatEvent& event, JsonStream& out) override {
    if (!streams()) return;
    unsent_.add(event);
    if (std::holds_alternative<CallStarted>(event) || std::holds_alternative<CallArguments>(event)) return;
    const ChatReply part = std::exchange(unsent_, {});
    out.push(line(with_warnings(ollama_chunk(route_, model_, part, reply().calls.size() - part.calls.size()))));
  }

  const OllamaRoute route_;
  const std::string model_;
  const Stopwatch stopwatch_{};
  ChatReply unsent_;
};

/// A number of seconds, or a duration as Go spells it, such as "1h30m". One below zero means for ever.
std::optional<double> read_keep_alive(const Field& field) {
  if (!field) return std::nullopt;
  double seconds = field.json().is_number() ? field.json().get<double>() : 0;
  const std::string text = field.json().is_number() ? "" : *field.text();
  static const std::map<std::string_view, double> units = {{"", 1},  {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3},
                                                           {"s", 1}, {"m", 60},    {"h", 3600}};
  for (const char* at = text.c_str(); *at != '\0';) {
    char* end = nullptr;
    const double count = std::strtod(at, &end);
    const std::string_view unit(end, std::strspn(end, "nusmh"));
    if (end == at || !std::isfinite(count) || !units.contains(unit))
      field.refuse(R"(must be seconds, or a duration such as "5m")");
    seconds += std::abs(count) * units.at(unit);
    at = end + unit.size();
  }
  return seconds < 0 || (text.starts_with('-') && seconds > 0) ? std::numeric_limits<double>::infinity() : seconds;
}

std::optional<ReplySchema> read_ollama_format(const Field& format) {
  if (format.json().is_object()) return ReplySchema{format.json(), false, format.name()};
  if (format.is_blank()) return std::nullopt;
  if (format.json() != "json") format.refuse(R"(must be "json" or a JSON Schema)");
  return ReplySchema{{{"type", "object"}}};
}

/// Options that only concern how Ollama loads a model, such as "num_ctx", are ignored.
ReplySpec read_ollama_job(const ModelCall& call) {
  for (const char* name : {"template", "context", "logprobs"}) {
    const Field field = call.body[name];
    if (!field.is_blank() && field.json() != false)
      field.refuse_unsupported("would change the answer, and is not supported; leave it out");
  }
  const Field options = call.body["options"];
  refuse_foreign_fields(options, {"num_predict"});
  ReplySpec job{{}, read_generation(options, call.model.defaults, call.model.vocabulary, 1)};
  if (const auto limit = options["num_predict"].integer(-2, INT32_MAX))
    job.options.max_tokens = *limit > 0 ? static_cast<size_t>(*limit) : kUnlimited;
  job.cache_scope = read_cache_scope(call.body);
  return job;
}

PreparedChat add_ollama_chat(const ModelCall& call, OllamaRoute route, GenerationRequest& request) {
  const Field& body = call.body;
  const MemoryLease copy(call.account, "the messages", bytes_to_copy(body.json()));
  ChatRequest chat{.schema = read_ollama_format(body["format"])};
  if (route == OllamaRoute::chat) {
    if (!body["images"].is_blank()) body["images"].refuse_unsupported("belongs in a message");
    chat.tools = read_tools(body["tools"]);
    for (const Field& message : body["messages"].items()) chat.messages.push_back(read_message(message));
    const Json& last = chat.messages.back();
    if (last["role"] == "assistant" && !last.contains("tool_calls")) chat.end = PromptEnd::last_message;
  } else {
    if (!body["system"].is_blank()) chat.add_message("system", *body["system"].text());
    chat.add_content("user", with_images(body["images"], body["prompt"].text().value_or("")));
  }
  read_thinking(body, call.model.chat(), call.model.max_length, chat);
  return request.add_chat(std::move(chat), read_ollama_job(call),
                          body[route == OllamaRoute::chat ? "messages" : "prompt"]);
}

PreparedChat add_ollama_text(const ModelCall& call, GenerationRequest& request) {
  const Field& body = call.body;
  for (const char* name : {"system", "images"}) {
    if (!body[name].is_blank())
      body[name].refuse_unsupported("needs the chat template, which this prompt does not get");
  }
  ReplySpec job = read_ollama_job(call);
  PreparedChat plain = request.prepare_raw(job, read_ollama_format(body["format"]));
  set_raw_prompt(call, body["prompt"], body["suffix"], job);
  request.add_jobs(std::move(job), body["prompt"]);
  return plain;
}

GenerationRequest read_ollama(const ModelCall& call, OllamaRoute route) {
  GenerationRequest request(call);
  request.streams = call.body["stream"].boolean().value_or(true);
  const bool is_raw =
      route == OllamaRoute::generate &&
      (call.body["raw"].boolean().value_or(false) || !call.body["suffix"].is_blank() || !call.model.text.can_chat());
  const PreparedChat prepared = is_raw ? add_ollama_text(call, request) : add_ollama_chat(call, route, request);
  request.writer = std::make_unique<OllamaWriter>(route, prepared, request.streams, call);
  return request;
}

/// A request without any text only loads its model, or with a "keep_alive" of 0, unloads it.
HttpResponse answer_ollama(Api& api, OllamaRoute route, HttpRequest& request) {
  ParsedBody parsed = api.parse(request);
  const Field body(parsed.json);
  const std::optional<double> keep_alive = read_keep_alive(body["keep_alive"]);
  const bool has_text = route == OllamaRoute::chat
                            ? !body["messages"].items().empty()
                            : !body["prompt"].is_blank() || !body["suffix"].is_blank() || !body["images"].is_blank();
  const auto without_reply = [route](const std::string& model, const char* reason) {
    Json done = ollama_chunk(route, model, {});
    done.update({{"done", true}, {"done_reason", reason}});
    return json_response(done);
  };
  if (!has_text && keep_alive == 0.0) {
    const std::string name = api.catalog.resolve(body["model"].text()).name;
    api.models.keep_for(name, 0);
    return without_reply(name, "unload");
  }
  return api.answer(request, std::move(parsed),
                    [&](const ModelCall& call) -> std::variant<HttpResponse, GenerationRequest> {
                      if (keep_alive) api.models.keep_for(call.model.name, *keep_alive);
                      if (!has_text) return without_reply(call.model_name(), "load");
                      return read_ollama(call, route);
                    });
}

}  // namespace

Protocol ollama_protocol(Api& api) {
  std::vector<Route> routes = ollama_model_routes(api);
  routes.push_back(
      {"POST", "/api/chat", [&api](HttpRequest& request) { return answer_ollama(api, OllamaRoute::chat, request); }});
  routes.push_back({"POST", "/api/generate",
                    [&api](HttpRequest& request) { return answer_ollama(api, OllamaRoute::generate, request); }});
  routes.push_back(api.post("/api/embed", [&api](const ModelCall& call) {
    if (const auto keep_alive = read_keep_alive(call.body["keep_alive"]))
      api.models.keep_for(call.model.name, *keep_alive);
    return read_ollama_embed(call);
  }));
  return {std::move(routes), ollama_error, "/api/"};
}

}  // namespace lowbit
