#include "text/chat_template.h"

#include <algorithm>
#include <map>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/names.h"
#include "text/chat_messages.h"
#include "text/chat_template_source.h"
#include "text/jinja/template.h"
#include "text/markers.h"

namespace lowbit {
namespace {

using jinja::Text;

/// openPangu's template has no switch: the model skips its thinking when the user's message ends in this suffix.
constexpr std::string_view kPanguUserTurn = "[unused9]用户：";
constexpr std::string_view kPanguNoThinking = " /no_think";

/// The variable that turns this template's thinking on and off. DeepSeek and Granite use the second.
std::optional<std::string_view> thinking_switch(const jinja::Template& chosen) {
  for (const std::string_view name : {"enable_thinking", "thinking"}) {
    if (chosen.reads(name)) return name;
  }
  return std::nullopt;
}

/// A template that fails on text parts gets them again as plain strings.
Text render_with(const jinja::Template& chosen, jinja::Dict variables, const jinja::Value& messages) {
  variables.set(Text("messages"), messages);
  try {
    return chosen.render(variables);
  } catch (const Error&) {
    const std::optional<jinja::Value> joined = with_joined_parts(messages);
    if (!joined) throw;
    return render_with(chosen, std::move(variables), *joined);
  }
}

/// Where the author is `least` or one that is trusted less.
std::vector<TextRange> ranges_of(const Text& text, jinja::Author least) {
  std::vector<TextRange> ranges;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.author(at) < least) continue;
    if (ranges.empty() || ranges.back().end != at) ranges.push_back({at, at});
    ++ranges.back().end;
  }
  return ranges;
}

/// For an added token that is not special. Vocabularies also add words, runs of spaces and HTML tags, which are text.
bool is_chat_marker(std::string_view piece, std::string_view template_source) {
  if (piece.size() < 3 || std::string_view("<[]").find(piece.front()) == std::string_view::npos) return false;
  const std::string lowered = lower_case(piece);
  const auto has = [&](std::string_view sign) { return lowered.find(sign) != std::string::npos; };
  return template_source.find(piece) != std::string_view::npos ||
         (looks_like_marker(piece) && (has("|") || has("｜") || has("tool") || has("think")));
}

void ensure_prefix(const Tokenizer& tokenizer, Prompt& prompt) {
  const std::span<const Token> prefix = tokenizer.prefix();
  if (std::ranges::mismatch(prefix, prompt.ids).in1 == prefix.end()) return;
  prompt.ids.insert(prompt.ids.begin(), prefix.begin(), prefix.end());
  std::string pieces;
  for (const Token token : prefix) pieces += tokenizer.piece(token);
  prompt.text.insert(0, pieces);
}

}  // namespace

struct ChatTemplate::Parsed {
  const Tokenizer& tokenizer;
  jinja::Template standard;
  jinja::Template tool_use;
  jinja::Dict special_tokens;
  bool switches_by_suffix;
  bool needs_prefix;
  std::string source;
};

std::optional<ChatTemplate> ChatTemplate::load(const Checkpoint& checkpoint, const Tokenizer& tokenizer) {
  return load(read_chat_template_source(checkpoint, tokenizer), tokenizer);
}

std::optional<ChatTemplate> ChatTemplate::load(const ChatTemplateSource& source, const Tokenizer& tokenizer) {
  if (!source.standard || source.standard->empty()) return std::nullopt;
  const jinja::Template standard(*source.standard);
  const jinja::Template tool_use = source.tool_use ? jinja::Template(*source.tool_use) : standard;
  jinja::Dict::Entries tokens;
  for (const auto& [name, piece] : source.special_tokens) tokens.emplace_back(Text(name), Text(piece));
  const bool by_suffix = !thinking_switch(standard) && source.standard->find(kPanguUserTurn) != std::string::npos;
  return ChatTemplate(
      std::make_unique<Parsed>(Parsed{tokenizer, standard, tool_use, jinja::Dict(std::move(tokens)), by_suffix,
                                      source.needs_prefix, *source.standard + source.tool_use.value_or("")}));
}

ChatTemplate::ChatTemplate(std::unique_ptr<const Parsed> parsed) : parsed_(std::move(parsed)) {}
ChatTemplate::ChatTemplate(ChatTemplate&&) noexcept = default;
ChatTemplate& ChatTemplate::operator=(ChatTemplate&&) noexcept = default;
ChatTemplate::~ChatTemplate() = default;

Text ChatTemplate::render(const jinja::Value& messages, const ChatOptions& options) const {
  const jinja::Value tools = options.tools ? tools_value(*options.tools) : jinja::None();
  const jinja::Template& chosen = tools.is(jinja::Kind::none) ? parsed_->standard : parsed_->tool_use;

  jinja::Dict variables = parsed_->special_tokens;
  variables.set(Text("tools"), tools);
  variables.set(Text("documents"), jinja::None());
  variables.set(Text("add_generation_prompt"), options.add_generation_prompt);
  if (options.think) variables.set(Text(thinking_switch(chosen).value_or("enable_thinking")), *options.think);

  if (!options.effort.empty()) variables.set(Text("reasoning_effort"), Text(options.effort, jinja::Author::user));

  jinja::Value conversation = messages;
  if (parsed_->switches_by_suffix && !options.think.value_or(true)) {
    conversation = with_user_suffix(conversation, kPanguNoThinking);
  }
  return render_with(chosen, std::move(variables), conversation);
}

Prompt ChatTemplate::encode(const Text& text) const {
  const Tokenizer& tokenizer = parsed_->tokenizer;
  const std::vector<TextRange> not_the_models = ranges_of(text, jinja::Author::app);
  const std::vector<TextRange> the_users = ranges_of(text, jinja::Author::user);
  std::map<Token, bool> is_marker;
  const auto stays_text = [&](Token token, TextRange range) {
    if (tokenizer.is_special(token)) return overlaps(not_the_models, range);
    if (!overlaps(the_users, range)) return false;
    const auto [entry, is_new] = is_marker.try_emplace(token);
    if (is_new) entry->second = is_chat_marker(tokenizer.piece(token), parsed_->source);
    return entry->second;
  };
  Prompt prompt{std::string(text.view()), tokenizer.encode_unless(text.view(), stays_text)};
  if (parsed_->needs_prefix) ensure_prefix(tokenizer, prompt);
  return prompt;
}

Prompt ChatTemplate::apply(const Json& messages, const ChatOptions& options) const {
  return encode(render(messages_value(messages), options));
}

std::optional<Token> ChatTemplate::end_of_turn() const {
  constexpr std::string_view kReply = "Quite so";
  const Json messages = {{{"role", "user"}, {"content", "Hello"}}, {{"role", "assistant"}, {"content", kReply}}};
  const std::string text = apply(messages, {.add_generation_prompt = false}).text;
  const size_t reply = text.rfind(kReply);
  if (reply == std::string::npos) return std::nullopt;
  const size_t after = text.find_first_not_of(" \n", reply + kReply.size());
  if (after == std::string::npos) return std::nullopt;
  const std::vector<Token> ids = parsed_->tokenizer.encode(std::string_view(text).substr(after));
  return !ids.empty() && parsed_->tokenizer.is_special(ids[0]) ? std::optional(ids[0]) : std::nullopt;
}

bool ChatTemplate::can_switch_thinking() const {
  return parsed_->switches_by_suffix || thinking_switch(parsed_->standard).has_value();
}

bool ChatTemplate::can_show_tools() const {
  return parsed_->tool_use.reads("tools");
}

bool ChatTemplate::reads(std::string_view variable) const {
  return parsed_->standard.reads(variable) || parsed_->tool_use.reads(variable);
}

bool ChatTemplate::mentions(std::string_view text) const {
  return parsed_->source.find(text) != std::string::npos;
}

}  // namespace lowbit
