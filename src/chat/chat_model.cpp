#include "chat/chat_model.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "base/checksum.h"
#include "chat/chat_prompt.h"
#include "chat/history/history.h"
#include "chat/reply_grammar.h"
#include "chat/schema_rules.h"
#include "io/printable.h"
#include "io/stores/ollama_manifest.h"
#include "text/grammar/token_constraint.h"

namespace lowbit {
namespace {

constexpr size_t kLongestToolName = 256;

const ChatTemplate& template_of(const ModelText& text) {
  if (text.chat_template() == nullptr) fail("the model has no chat template");
  return *text.chat_template();
}

ReplyFrame frame_of(const ChatTemplate& chat_template) {
  for (const Dialect& dialect : all_dialects()) {
    if (!dialect.frame.sign.empty() && chat_template.mentions(dialect.frame.sign)) return dialect.frame;
  }
  return {};
}

/// A tool without parameters takes no arguments.
Json arguments_schema(const Json& function) {
  const Json& parameters = member(function, "parameters");
  return parameters.is_null() ? Json{{"additionalProperties", false}} : parameters;
}

/// The text of the message that a request continues.
std::string continued_text(const ChatRequest& request, const ChatTemplate& chat_template) {
  return std::string(read_history(Json::array({request.messages.back()}), chat_template).back().text.view());
}

/// As in Ollama, a request's own system prompt replaces the Modelfile's, and the Modelfile's messages come next.
ChatRequest opened_by(const OllamaManifest& modelfile, ChatRequest request) {
  Json& messages = request.messages;
  if (!messages.is_array() || messages.empty()) return request;
  const bool has_own = member(messages[0], "role") == "system" || member(messages[0], "role") == "developer";
  messages.insert(messages.begin() + (has_own ? 1 : 0), modelfile.messages.begin(), modelfile.messages.end());
  if (!has_own && !modelfile.system.empty())
    messages.insert(messages.begin(), Json{{"role", "system"}, {"content", modelfile.system}});
  return request;
}

}  // namespace

PreparedChat prepare_raw(const ModelText& text, Prompt prompt, GenerationOptions options,
                         const std::optional<ReplySchema>& schema, bool admits_unlisted,
                         const WatchMemory& watch_memory) {
  PreparedChat chat{std::move(prompt), std::move(options),
                    std::make_shared<const ReplyLayout>(ReplyLayout{.continues_text = true})};
  chat.options.continues_text = true;
  if (!schema) return chat;
  GrammarBuilder builder;
  builder.work().watch_memory(watch_memory);
  SchemaRules schemas(builder, admits_unlisted);
  const GrammarBuilder::Rule reply = builder.sequence({builder.whitespace(), schemas.add_value(*schema)});
  chat.options.constraint = text.constraint(std::move(builder).build(reply));
  chat.warnings = schemas.warnings();
  return chat;
}

ReplyParser PreparedChat::parser(size_t choice) const {
  const std::optional<uint64_t>& seed = options.sampling.seed;
  if (!seed) return {layout, std::random_device()()};
  return {layout, (*seed + choice) ^ Checksum().add(std::as_bytes(std::span(prompt.ids))).value()};
}

ChatReply PreparedChat::parse(std::string_view text, size_t choice) const {
  ChatReply reply;
  for (const ChatEvent& event : parser(choice).finish(text)) reply.add(event);
  return reply;
}

ChatModel::ChatModel(const ModelText& text)
    : text_(text),
      template_(template_of(text)),
      frame_(frame_of(template_)),
      is_known_to_think_(!frame_.sign.empty() || template_.mentions("think>") ||
                         text.tokenizer().find(frame_.thinking_opener)) {}

const ToolSupport& ChatModel::tool_support() const {
  std::call_once(has_tool_support_, [this] { tool_support_ = ToolSupport::of(template_, text_.tokenizer()); });
  return tool_support_;
}

Prompt ChatModel::prompt(const ChatRequest& request) const {
  std::vector<SharedPicture> pictures;
  return prompt(request, pictures);
}

Prompt ChatModel::prompt(const ChatRequest& request, std::vector<std::shared_ptr<const Picture>>& pictures) const {
  const auto support = [this]() -> const ToolSupport& { return tool_support(); };
  if (text_.modelfile() == nullptr) return render_chat(request, text_, support, pictures);
  return render_chat(opened_by(*text_.modelfile(), request), text_, support, pictures);
}

PreparedChat ChatModel::prepare(const ChatRequest& request, GenerationOptions options,
                                const WatchMemory& watch_memory) const {
  if (request.tools.size() > kMostTools)
    fail_on(ErrorCode::out_of_range, "tools", "'tools' may hold {} at most", kMostTools);
  PreparedChat chat{prompt(request, options.pictures), std::move(options)};
  ReplyLayout layout{.frame = frame_,
                     .thinking = thinking_after(chat.prompt.text, request),
                     .continues_text = request.end == PromptEnd::last_message,
                     .text_is_value = request.schema && request.tool_choice != ToolChoice::required,
                     .may_call_several = request.may_call_several};
  constrain(request, layout, watch_memory, chat);
  chat.options.continues_text = layout.continues_text;
  // In some dialects, the token that ends a turn elsewhere only ends the reasoning.
  std::erase_if(chat.options.stop_tokens,
                [&](Token token) { return text_.tokenizer().piece(token) == frame_.thinking_closer; });
  chat.layout = std::make_shared<const ReplyLayout>(std::move(layout));
  return chat;
}

Thinking ChatModel::thinking_after(std::string_view prompt, const ChatRequest& request) const {
  if (request.end == PromptEnd::last_message) {
    const std::string text = continued_text(request, template_);
    const size_t start = std::min(text.size(), text.find_first_not_of(kWhitespace));
    const bool is_open = text.substr(start).starts_with(frame_.thinking_opener) &&
                         text.find(frame_.thinking_closer) == std::string::npos;
    return is_open ? Thinking::has_begun : Thinking::is_over;
  }
  prompt = prompt.substr(0, prompt.find_last_not_of(kWhitespace) + 1);
  if (prompt.ends_with(frame_.thinking_opener)) return Thinking::has_begun;
  return prompt.ends_with(frame_.thinking_closer) ? Thinking::is_over : Thinking::may_begin;
}

std::vector<ReplySchema> ChatModel::plan_calls(const ChatRequest& request, ReplyLayout& layout) const {
  if (request.tool_choice == ToolChoice::none || (layout.text_is_value && layout.continues_text)) return {};
  std::vector<ReplySchema> schemas;
  for (size_t index = 0; index < request.tools.size(); ++index) {
    const Json& tool = request.tools[index];
    const Json& function = tool.contains("function") ? tool["function"] : tool;
    const Json& given_name = member(function, "name");
    const std::string name = given_name.is_string() ? given_name.get<std::string>() : "";
    if (name.empty() || name.size() > kLongestToolName) {
      fail_on(ErrorCode::out_of_range, "tools", "'tools[{}]' needs a name of 1 to {} bytes", index, kLongestToolName);
    }
    // Of two tools with one name, a client could run only one.
    if (std::ranges::count(layout.tools, name) > 0) continue;
    if (request.allowed_tools && std::ranges::count(*request.allowed_tools, name) == 0) continue;
    layout.tools.push_back(name);
    schemas.push_back({arguments_schema(function), member(function, "strict") == true,
                       fmt::format("tools[{}].{}", index, request.parameters_field)});
  }
  for (const std::string& name : request.allowed_tools.value_or(std::vector<std::string>())) {
    if (std::ranges::count(layout.tools, name) > 0) continue;
    fail_on(ErrorCode::bad_input, "tool_choice", "'tool_choice' names '{}', which 'tools' does not hold",
            printable(name));
  }
  if (layout.tools.empty() && request.tool_choice == ToolChoice::required) {
    fail_on(ErrorCode::out_of_range, "tool_choice", "'tool_choice' demands a call, but there are no tools");
  }
  if (layout.tools.empty()) return {};
  const Dialect& dialect = *tool_support().dialect;
  layout.forms = dialect.forms;
  if (request.schema || layout.continues_text) {
    // A value of the schema may look like a call, and a text that has begun cannot start with one.
    std::erase_if(layout.forms, [](const CallForm& form) { return form.marker.empty(); });
  } else if (request.tool_choice == ToolChoice::automatic) {
    std::ranges::copy(untagged_forms(dialect), std::back_inserter(layout.forms));
  }
  return schemas;
}

void ChatModel::constrain(const ChatRequest& request, ReplyLayout& layout, const WatchMemory& watch_memory,
                          PreparedChat& chat) const {
  std::vector<ReplySchema> tools = plan_calls(request, layout);
  if (tools.empty() && !request.schema) return;

  GrammarBuilder builder;
  builder.work().watch_memory(watch_memory);
  SchemaRules schemas(builder, request.admits_unlisted);
  ReplyRules rules{.must_call = request.tool_choice == ToolChoice::required, .is_known_to_think = is_known_to_think_};
  if (request.schema) rules.text = schemas.add_value(*request.schema);
  for (const CallForm& form : layout.forms) {
    if (rules.arguments.contains(form.arguments)) continue;
    rules.arguments[form.arguments] = schemas.add_arguments(tools, *form.arguments);
    if (form.arguments->members == nullptr) continue;
    for (const ReplySchema& tool : tools) layout.types.emplace_back(tool.json);
  }
  const GrammarBuilder::Rule reply = add_reply(builder, layout, rules);
  TokenConstraint constraint = *text_.constraint(std::move(builder).build(reply));

  const bool continues_value = layout.text_is_value && layout.continues_text && layout.thinking == Thinking::is_over;
  if (continues_value && !constraint.accept_text(continued_text(request, template_))) {
    fail_on(ErrorCode::bad_input, "messages",
            "the message to continue is not the start of a value that meets the schema");
  }
  chat.options.constraint = std::make_shared<const TokenConstraint>(std::move(constraint));
  chat.warnings = schemas.warnings();
}

}  // namespace lowbit
