#include "server/generation_request.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "chat/pictures.h"
#include "engine/infill.h"
#include "engine/prompt.h"
#include "server/memory_estimates.h"

namespace lowbit {
namespace {

/// Refuses messages that cannot fit the context, and leases the memory for rendering the others.
MemoryLease lease_for_rendering(const ServedModel& model, const SharedAccount& account, const ChatRequest& chat,
                                const Field& messages) {
  const SplitMessages split(chat.messages);
  const Json& texts = split.urls.empty() ? chat.messages : split.messages;
  size_t text_bytes = 0;
  for (const Json& message : texts) {
    const Json& content = message["content"];
    if (content.is_string()) text_bytes += content.get_ref<const std::string&>().size();
    for (size_t part = 0; content.is_array() && part < content.size(); ++part)
      text_bytes += content[part].value("text", "").size();
  }
  model.check_size(text_bytes, messages.name());
  // A template puts markers around each, and some take quadratic time in their number.
  constexpr size_t kLeastTokensPerTurn = 2;
  size_t turns = chat.messages.size();
  for (const Json& message : chat.messages) turns += member(message, "tool_calls").size();
  if (turns * kLeastTokensPerTurn > model.max_length) {
    refuse_as_too_long(messages.name(), model.max_length, fmt::format("{} messages and calls", turns));
  }
  if (chat.messages.empty()) messages.refuse("must hold at least one message");

  // The history, a rewritten copy, its outline, and the template's values of those.
  constexpr size_t kCopiesOfHistory = 3;
  size_t bytes = kCopiesOfHistory * bytes_to_copy(texts) + bytes_to_copy(chat.tools) + bytes_to_render(texts) +
                 bytes_to_render(chat.tools);
  // A picture's file, and its markers and ids in the prompt.
  constexpr size_t kPromptBytesPerPicture = 256 << 10;
  for (const std::string_view url : split.urls) bytes += url.size() + kPromptBytesPerPicture;
  for (const Json& message : chat.messages) {
    for (const Json& call : member(message, "tool_calls")) {
      const Json& arguments = call["function"]["arguments"];
      if (arguments.is_string()) bytes += kCopiesOfHistory * bytes_to_parse(arguments.get_ref<const std::string&>());
    }
  }
  return {account, "turning the messages into a prompt", bytes};
}

void refuse_begun_thinking(const ReplyLayout& layout) {
  if (layout.thinking != Thinking::has_begun || layout.continues_text) return;
  throw ApiError(400, "thinking cannot be turned off: this model's chat template always begins it",
                 "unsupported_parameter");
}

void refuse_hidden_markers(const ReplyLayout& layout, const Tokenizer& tokenizer) {
  const auto closer = tokenizer.find(layout.frame.thinking_closer);
  if (layout.tools.empty() && !(closer && tokenizer.is_special(*closer))) return;
  refuse_unsupported("skip_special_tokens", "would hide the markers of reasoning or tool calls");
}

}  // namespace

GenerationRequest::GenerationRequest(const ModelCall& call)
    : memory(call.account, "the prompts of all choices"),
      model_(&call.model),
      account_(call.account),
      grammar_memory_(call.account, "the schema's grammar"),
      picture_memory_(call.account, "the pictures") {}

void GenerationRequest::add_jobs(ReplySpec job, const Field& prompt, size_t writer_bytes) {
  if (job.prompt.empty()) prompt.refuse("is empty; give the model some text to go on from");
  if (job.prompt.size() > model_->max_length) {
    refuse_as_too_long(prompt.name(), model_->max_length, std::to_string(job.prompt.size()));
  }
  if (jobs.size() + choices_per_prompt > kMostChoices) {
    refuse("prompt", fmt::format("and 'n' ask for more than {} choices", kMostChoices));
  }
  job.account = account_;
  memory.grow(choices_per_prompt * (job.footprint() + writer_bytes));
  for (size_t choice = 0; choice < choices_per_prompt; ++choice) {
    jobs.push_back(job);
    if (job.options.sampling.seed) ++*job.options.sampling.seed;
  }
}

PreparedChat GenerationRequest::add_chat(ChatRequest chat, ReplySpec job, const Field& messages, ThinkingSwitch think) {
  const ChatModel& chat_model = model_->chat();
  const MemoryLease rendering = lease_for_rendering(*model_, account_, chat, messages);
  chat.admits_unlisted = model_->admits_unlisted;
  PreparedChat prepared =
      chat_model.prepare(chat, job.options, [this](size_t bytes) { grammar_memory_.resize(bytes); });
  if (think == ThinkingSwitch::demanded && chat.think == false) refuse_begun_thinking(*prepared.layout);
  if (job.options.hides_special_tokens) refuse_hidden_markers(*prepared.layout, model_->tokenizer);
  if (!prepared.layout->types.empty()) memory.grow(2 * bytes_to_copy(chat.tools));
  for (const std::string& warning : prepared.warnings) memory.grow(2 * warning.size());
  // A job decodes one picture at a time.
  size_t decoding_bytes = 0;
  for (const SharedPicture& picture : prepared.options.pictures) {
    picture_memory_.grow(picture->file_bytes());
    decoding_bytes = std::max(decoding_bytes, picture->decoding_bytes());
  }
  picture_memory_.grow(decoding_bytes);
  job.prompt = prepared.prompt.ids;
  job.options = prepared.options;
  add_jobs(std::move(job), messages, sizeof(ReplyParser));
  return prepared;
}

PreparedChat GenerationRequest::prepare_raw(ReplySpec& job, const std::optional<ReplySchema>& schema) {
  PreparedChat prepared = lowbit::prepare_raw(model_->text, {}, job.options, schema, model_->admits_unlisted,
                                              [this](size_t bytes) { grammar_memory_.resize(bytes); });
  for (const std::string& warning : prepared.warnings) memory.grow(2 * warning.size());
  job.options = prepared.options;
  return prepared;
}

Prompt render_for(const ModelCall& call, const ChatRequest& chat, const Field& messages) {
  const ChatModel& chat_model = call.model.chat();
  const MemoryLease rendering = lease_for_rendering(call.model, call.account, chat, messages);
  return chat_model.prompt(chat);
}

void set_raw_prompt(const ModelCall& call, const Field& prompt, const Field& suffix, ReplySpec& job) {
  const std::string text = *prompt.required().text();
  const std::string after = suffix.text().value_or("");
  call.model.check_size(text.size() + after.size(), prompt.name());
  const MemoryLease tokenizing(call.account, "tokenizing the prompt", bytes_to_tokenize(text.size() + after.size()));
  const Field adds_special = call.body["add_special_tokens"];
  if (after.empty()) {
    const Tokenizer& tokenizer = call.model.tokenizer;
    job.prompt = adds_special.boolean().value_or(true) ? raw_prompt(tokenizer, text).ids : tokenizer.encode(text);
    return;
  }
  const auto infill = infill_prompt(call.model.tokenizer, text, after);
  if (!infill) suffix.refuse_unsupported("needs a model with tokens for filling in the middle");
  if (!adds_special.boolean().value_or(true)) adds_special.refuse_conflict_with(suffix);
  job.prompt = infill->ids;
  if (call.body["ignore_eos"].boolean().value_or(false)) return;
  std::ranges::copy(infill->stop_tokens, std::back_inserter(job.options.stop_tokens));
}

}  // namespace lowbit
