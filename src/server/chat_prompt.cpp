#include "server/chat_prompt.h"

#include <nlohmann/json.hpp>

#include "server/api_error.h"
#include "server/memory_estimates.h"

namespace lowbit {
namespace {

/// Joins content parts into one string, since many templates would print a list as its Python repr.
std::string joined_content(const Field& content) {
  if (!content.json().is_array()) return content.text().value_or("");
  std::string text;
  const char* separator = "";
  for (const Field& part : content.items()) {
    const std::string type = *part["type"].required().text();
    if (type != "text" && type != "refusal") part["type"].refuse_unsupported("must be text: the model takes no other");
    text += std::exchange(separator, "\n") + *part[type.c_str()].required().text();
  }
  return text;
}

/// OpenAI sends arguments as a string of JSON, and templates expect the object.
Json template_call(const Field& call, MemoryLease& memory) {
  const Field function = call["function"].required();
  Json arguments = function["arguments"].is_blank() ? Json::object() : function["arguments"].json();
  if (arguments.is_string()) {
    memory.grow(2 * bytes_to_parse(arguments.get_ref<const std::string&>()));
    try {
      arguments = parse_json(arguments.get<std::string>(), "arguments");
    } catch (const Error&) {
      // Arguments that are not valid JSON stay a string.
      arguments = function["arguments"].json();
    }
  }
  return {{"id", call["id"].text().value_or("")},
          {"type", "function"},
          {"function", {{"name", *function["name"].required().text()}, {"arguments", arguments}}}};
}

/// Converts a message for the template. Absent fields are left out and not null, since templates test for the key.
Json template_message(const Field& message, const ChatTemplate& chat_template, MemoryLease& memory) {
  std::string role = *message["role"].required().text();
  if (role == "developer") role = "system";
  if (role != "system" && role != "user" && role != "assistant" && role != "tool") {
    message["role"].refuse("must be system, developer, user, assistant or tool");
  }
  for (const char* key : {"audio", "images", "function_call", "prefix", "partial"}) {
    if (message[key].is_blank() || message[key].json() == false) continue;
    message[key].refuse_unsupported("would change the prompt, and is not supported; leave it out");
  }
  const Field content = role == "assistant" ? message["content"] : message["content"].required();
  Json result = {{"role", role}, {"content", joined_content(content)}};
  result["content"].get_ref<std::string&>() += message["refusal"].text().value_or("");
  for (const char* key : {"name", "tool_call_id"}) {
    if (const auto text = message[key].text()) result[key] = *text;
  }
  if (const auto reasoning = message["reasoning_content"].or_else(message["reasoning"]).text()) {
    result["reasoning_content"] = *reasoning;
  }
  for (const Field& call : message["tool_calls"].items()) result["tool_calls"].push_back(template_call(call, memory));
  if (result.contains("tool_calls") && !chat_template.mentions("tool_call")) {
    message["tool_calls"].refuse_unsupported("cannot be shown to the model: its chat template has no place for them");
  }
  return result;
}

/// The fields that may give an effort: "none", or a level such as "high".
std::vector<Field> effort_fields(const Field& body) {
  std::vector<Field> fields{body["reasoning_effort"]};
  if (!body["reasoning"].json().is_boolean()) fields.push_back(body["reasoning"]["effort"]);
  if (!body["think"].json().is_boolean()) fields.push_back(body["think"]);
  return fields;
}

/// Each family of clients has its own switch. Those that a request sets must agree.
std::optional<bool> read_thinking(const Field& body) {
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

/// Refuses thinking budgets, effort levels and hidden reasoning: thinking can only be switched on or off.
void refuse_thinking_controls(const Field& body, const ServedModel& model) {
  std::vector<Field> budgets{body["reasoning_budget_tokens"], body["thinking_budget_tokens"]};
  if (body["thinking"].json().is_object()) budgets.push_back(body["thinking"]["budget_tokens"]);
  if (body["reasoning"].json().is_object()) {
    budgets.push_back(body["reasoning"]["max_tokens"]);
    const Field excludes = body["reasoning"]["exclude"];
    if (excludes.boolean().value_or(false)) excludes.refuse_unsupported("is not supported; leave it out");
  }
  for (const Field& budget : budgets) {
    // -1, which means unlimited, becomes SIZE_MAX.
    if (static_cast<size_t>(budget.integer(-1, INT64_MAX).value_or(-1)) >= model.max_length) continue;
    budget.refuse_unsupported("is not supported; turn thinking off, or limit the whole reply with 'max_tokens'");
  }
  if (!model.chat().chat_template.reads("reasoning_effort")) return;
  for (const Field& effort : effort_fields(body)) {
    if (effort) effort.refuse_unsupported("would change this model's prompt, and is not supported");
  }
}

void refuse_other_variables(const Field& variables, const ChatTemplate& chat_template) {
  for (const auto& item : variables.json().items()) {
    const std::string& name = item.key();
    if (name == "enable_thinking" || name == "thinking" || !chat_template.reads(name)) continue;
    variables[name.c_str()].refuse_unsupported("would change the prompt, and is not supported");
  }
}

/// Whether the model gets to see the request's tools.
bool shows_tools(const Field& body) {
  return !body["tools"].items().empty() && body["tool_choice"].json() != "none";
}

}  // namespace

Prompt read_chat_prompt(const Field& body, const ServedModel& model, const SharedAccount& account) {
  const ServedModel::Chat& chat = model.chat();
  MemoryLease memory(account, "turning the messages into a prompt",
                     bytes_to_copy(body["messages"].json()) + bytes_to_copy(body["tools"].json()));
  Json messages = Json::array();
  for (const Field& message : body["messages"].required().items()) {
    messages.push_back(template_message(message, chat.chat_template, memory));
  }
  size_t text_bytes = 0;
  for (const Json& message : messages) text_bytes += message["content"].get_ref<const std::string&>().size();
  model.check_size(text_bytes, "messages");
  if (messages.empty()) body["messages"].refuse("must hold at least one message");

  const ChatOptions options{.add_generation_prompt = body["add_generation_prompt"].boolean().value_or(true),
                            .think = read_thinking(body),
                            .tools = shows_tools(body) ? &body["tools"].json() : nullptr};
  refuse_other_variables(body["chat_template_kwargs"], chat.chat_template);
  if (options.think.value_or(true) && chat.style.is_known_to_think) refuse_thinking_controls(body, model);
  if (body["add_special_tokens"].boolean().value_or(false)) {
    body["add_special_tokens"].refuse_unsupported("is for a 'prompt'; the chat template places the special tokens");
  }
  if (!body["prompt"].is_blank()) body["prompt"].refuse_conflict_with(body["messages"]);
  if (options.tools != nullptr && chat.style.calls == nullptr) {
    body["tools"].refuse_unsupported(chat.chat_template.can_show_tools()
                                         ? "cannot be used: the model writes its calls in a way that is not known"
                                         : "cannot be used: the model's chat template has no place for them");
  }
  memory.grow(bytes_to_render(messages) + bytes_to_render(body["tools"].json()));
  Prompt prompt = chat.chat_template.apply(messages, options);
  if (!options.think.value_or(true) && chat.style.thinking_after(prompt.text) == Thinking::has_begun) {
    throw ApiError(400, "thinking cannot be turned off: this model's chat template always begins it",
                   "unsupported_parameter");
  }
  return prompt;
}

}  // namespace lowbit
