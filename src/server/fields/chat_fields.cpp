#include "server/fields/chat_fields.h"

#include <string>
#include <string_view>
#include <vector>

#include "server/fields/common_fields.h"
#include "server/fields/content_fields.h"

namespace lowbit {
namespace {

Json read_call(const std::optional<std::string>& id, const Field& function) {
  return {{"id", id.value_or("")},
          {"function", {{"name", *function["name"].required().text()}, {"arguments", function["arguments"].json()}}}};
}

/// Chat Completions has a tool's name one level further down than Responses.
std::string name_of_tool(const Field& tool) {
  return *(tool["function"] ? tool["function"] : tool)["name"].required().text();
}

/// The fields that may give an effort: "none", or a level such as "high".
std::vector<Field> effort_fields(const Field& body) {
  std::vector<Field> fields{body["reasoning_effort"], body["chat_template_kwargs"]["reasoning_effort"]};
  if (!body["reasoning"].json().is_boolean()) fields.push_back(body["reasoning"]["effort"]);
  if (!body["think"].json().is_boolean()) fields.push_back(body["think"]);
  return fields;
}

/// Each family of clients has its own switch. Those that a request sets must agree.
std::optional<bool> read_thinking_switch(const Field& body) {
  std::optional<Field> first;
  std::optional<bool> thinks;
  const auto take = [&](const Field& field, std::optional<bool> value) {
    if (!value) return;
    if (thinks && thinks != value) field.refuse_conflict_with(*first);
    first = field;
    thinks = value;
  };
  const auto take_unless = [&](const Field& field, std::string_view off) {
    if (const auto text = field.text()) take(field, *text != off);
  };
  const Field variables = body["chat_template_kwargs"];
  for (const Field& field : {variables["enable_thinking"], variables["thinking"], body["enable_thinking"]}) {
    take(field, field.boolean());
  }
  for (const Field& field : {body["think"], body["thinking"], body["reasoning"]}) {
    if (field.json().is_boolean()) take(field, field.boolean());
  }
  if (!body["thinking"].json().is_boolean()) take_unless(body["thinking"]["type"], "disabled");
  if (!body["reasoning"].json().is_boolean())
    take(body["reasoning"]["enabled"], body["reasoning"]["enabled"].boolean());
  // An effort level applies only if thinking is on, so an explicit switch overrides it.
  for (const Field& effort : effort_fields(body)) {
    if (!thinks || effort.json() == "none") take_unless(effort, "none");
  }
  return thinks;
}

void refuse_thinking_budgets(const Field& body, size_t max_length) {
  std::vector<Field> budgets{body["reasoning_budget_tokens"], body["thinking_budget_tokens"]};
  if (body["thinking"].json().is_object()) budgets.push_back(body["thinking"]["budget_tokens"]);
  if (body["reasoning"].json().is_object()) {
    budgets.push_back(body["reasoning"]["max_tokens"]);
    const Field excludes = body["reasoning"]["exclude"];
    if (excludes.boolean().value_or(false)) excludes.refuse_unsupported("is not supported; leave it out");
  }
  for (const Field& budget : budgets) {
    // -1, which means unlimited, becomes SIZE_MAX.
    if (static_cast<size_t>(budget.integer(-1, INT64_MAX).value_or(-1)) >= max_length) continue;
    budget.refuse_unsupported("is not supported; turn thinking off, or limit the whole reply with 'max_tokens'");
  }
}

}  // namespace

Json read_message(const Field& message) {
  std::string role = *message["role"].required().text();
  if (role == "developer") role = "system";
  if (role == "function") role = "tool";
  if (role != "system" && role != "user" && role != "assistant" && role != "tool") {
    message["role"].refuse("must be system, developer, user, assistant or tool");
  }
  if (!message["audio"].is_blank())
    message["audio"].refuse_unsupported("would change the prompt, and is not supported; leave it out");
  Json content = with_images(message["images"], read_content(message["content"], {"text", "refusal"}, "image_url"));
  if (content.is_string()) content.get_ref<std::string&>() += message["refusal"].text().value_or("");
  Json result = {{"role", role}, {"content", std::move(content)}};
  if (const auto name = message["name"].or_else(message["tool_name"]).text()) result["name"] = *name;
  if (const auto id = message["tool_call_id"].text()) result["tool_call_id"] = *id;
  if (const auto reasoning =
          message["reasoning_content"].or_else(message["reasoning"]).or_else(message["thinking"]).text()) {
    result["reasoning_content"] = *reasoning;
  }
  for (const Field& call : message["tool_calls"].items())
    result["tool_calls"].push_back(read_call(call["id"].text(), call["function"].required()));
  // The form from before "tool_calls".
  if (const Field function = message["function_call"]; !function.is_blank())
    result["tool_calls"].push_back(read_call({}, function));
  return result;
}

Json read_tools(const Field& tools) {
  for (const Field& tool : tools.items()) {
    if (tool["type"].text().value_or("function") != "function") tool["type"].refuse_unsupported("must be function");
    tool["function"]["name"].required().text();
    tool["function"]["strict"].boolean();
  }
  return tools.is_blank() ? Json() : tools.json();
}

void read_tool_choice(const Field& body, ChatRequest& chat) {
  const Field choice = body["tool_choice"];
  std::string mode = choice.json().is_object() ? *choice["type"].required().text() : choice.text().value_or("auto");
  chat.may_call_several = body["parallel_tool_calls"].boolean().value_or(true);
  if (mode == "function") {
    chat.allowed_tools = {name_of_tool(choice)};
    chat.may_call_several = false;
    mode = "required";
  } else if (mode == "allowed_tools") {
    const Field allowed = choice["allowed_tools"] ? choice["allowed_tools"] : choice;
    chat.allowed_tools.emplace();
    for (const Field& tool : allowed["tools"].required().items()) chat.allowed_tools->push_back(name_of_tool(tool));
    mode = allowed["mode"].text().value_or("auto");
  }
  if (mode != "auto" && mode != "none" && mode != "required") {
    choice.refuse_unsupported("must be auto, none, required, allowed_tools or one function");
  }
  chat.tool_choice = mode == "auto" ? ToolChoice::automatic : mode == "none" ? ToolChoice::none : ToolChoice::required;
}

std::optional<ReplySchema> read_response_format(const Field& format) {
  const std::string type = format ? *format["type"].required().text() : "text";
  if (type == "text") return std::nullopt;
  if (type != "json_object" && type != "json_schema") format["type"].refuse("must be text, json_object or json_schema");
  // Responses, and llama.cpp's clients, put the schema one level up.
  const Field holder = format["schema"] ? format : format["json_schema"];
  if (type == "json_object" && !holder["schema"]) return ReplySchema{{{"type", "object"}}};
  const bool is_strict = holder["strict"].or_else(format["strict"]).boolean().value_or(false);
  return ReplySchema{holder["schema"].required().json(), is_strict, holder["schema"].name()};
}

void read_thinking(const Field& body, const ChatModel& model, size_t max_length, ChatRequest& chat) {
  chat.think = read_thinking_switch(body);
  if (!chat.think.value_or(true)) return;
  if (model.is_known_to_think()) refuse_thinking_budgets(body, max_length);
  for (const Field& effort : effort_fields(body)) chat.effort = effort.text().value_or(chat.effort);
}

}  // namespace lowbit
