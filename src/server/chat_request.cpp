#include <algorithm>

#include <nlohmann/json.hpp>

#include "server/chat_prompt.h"
#include "server/chat_writer.h"
#include "server/common_fields.h"
#include "server/memory_estimates.h"
#include "server/schema_fields.h"
#include "text/reply/reply_grammar.h"

namespace lowbit {
namespace {

constexpr size_t kMostTools = 128;

struct ToolChoice {
  std::vector<Field> functions;  ///< Those that may be called.
  std::vector<std::string> names;
  bool must_call = false;
};

ToolChoice read_tool_choice(const Field& body) {
  const Field choice = body["tool_choice"];
  const std::string mode =
      choice.json().is_object() ? *choice["type"].required().text() : choice.text().value_or("auto");
  if (mode != "auto" && mode != "none" && mode != "required" && mode != "function") {
    choice.refuse_unsupported("must be auto, none, required or one function");
  }
  const auto only = mode == "function" ? choice["function"]["name"].required().text() : std::nullopt;
  if (body["tools"].json().size() > kMostTools) body["tools"].refuse(fmt::format("may hold {} at most", kMostTools));

  ToolChoice result{{}, {}, mode == "required" || mode == "function"};
  for (const Field& tool : body["tools"].items()) {
    if (tool["type"].text().value_or("function") != "function") tool["type"].refuse_unsupported("must be function");
    std::string name = *tool["function"]["name"].required().text();
    if (mode == "none" || name != only.value_or(name)) continue;
    result.functions.push_back(tool["function"]);
    result.names.push_back(std::move(name));
  }
  if (result.must_call && result.names.empty()) choice.refuse("asks for a tool that 'tools' does not hold");
  return result;
}

bool is_strict_tool(const Field& function) {
  return function["strict"].boolean().value_or(false);
}

GrammarBuilder::Rule read_arguments(const Field& function, GrammarBuilder& builder, GenerationRequest& request) {
  const MemoryLease copy(request.account, "a tool's schema", bytes_to_copy(function["parameters"].json()));
  Json schema = function["parameters"].json();
  if (schema.is_null()) schema = {{"additionalProperties", false}};
  if (schema.is_object() && !schema.contains("type")) schema["type"] = "object";
  return read_schema(Field(schema, function["parameters"].name()), is_strict_tool(function), builder, request);
}

/// The grammar for the reply. Null if there is no response format and tool calls are neither required nor restricted.
std::shared_ptr<const TokenConstraint> read_constraint(const Field& body, const ToolChoice& tools, Thinking thinking,
                                                       const ServedModel& model, GenerationRequest& request) {
  GrammarBuilder builder = grammar_builder_for(request);
  const bool names_one = body["tool_choice"].json().is_object() && tools.must_call;
  ReplyShape shape{.content = read_response_format(body, builder, request),
                   .must_call = tools.must_call,
                   .may_call_several = body["parallel_tool_calls"].boolean().value_or(true) && !names_one};
  const bool limits_calls =
      tools.must_call || !shape.may_call_several || std::ranges::any_of(tools.functions, is_strict_tool);
  if (!shape.content && (tools.names.empty() || !limits_calls)) return nullptr;
  for (size_t index = 0; index < tools.names.size(); ++index) {
    shape.tools.push_back({tools.names[index], read_arguments(tools.functions[index], builder, request)});
  }
  const GrammarBuilder::Rule reply = add_reply(builder, shape, model.chat().style, thinking);
  return model.text.constraint(std::move(builder).build(reply));
}

}  // namespace

GenerationRequest read_chat_request(const Field& body, const ServedModel& model, const SharedAccount& account) {
  GenerationRequest request = begin_request({"chatcmpl-", "chat.completion", "chat.completion.chunk"}, body, account);
  if (body["echo"].boolean().value_or(false)) body["echo"].refuse_unsupported("is for /v1/completions");
  if (!body["suffix"].text().value_or("").empty()) body["suffix"].refuse_unsupported("is for /v1/completions");
  ReplySpec job{{}, read_generation(body, model.defaults, model.vocabulary, 1), read_top_logprobs(body)};
  job.account = account;
  job.cache_scope = read_cache_scope(body);
  const ToolChoice tools = read_tool_choice(body);
  Prompt prompt = read_chat_prompt(body, model, account);
  const ReplyStyle& style = model.chat().style;
  const Thinking thinking = style.thinking_after(prompt.text);
  const auto closer = model.tokenizer.find(style.thinking.closer);
  if (job.options.hides_special_tokens && (!tools.names.empty() || (closer && model.tokenizer.is_special(*closer)))) {
    body["skip_special_tokens"].refuse_unsupported("would hide the markers of reasoning or tool calls");
  }
  job.prompt = std::move(prompt.ids);
  job.options.constraint = read_constraint(body, tools, thinking, model, request);

  size_t writer_bytes = sizeof(ChatWriter);
  for (const std::string& name : tools.names) writer_bytes += sizeof(std::string) + name.size();
  add_jobs(request, std::move(job), writer_bytes, body["messages"], model);
  for (const ReplySpec& added : request.jobs) {
    request.writers.push_back(
        std::make_unique<ChatWriter>(added, ReplyParser(style, thinking, tools.names), model.tokenizer));
  }
  return request;
}

}  // namespace lowbit
