#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "server/fields/chat_fields.h"
#include "server/fields/common_fields.h"
#include "server/fields/foreign_fields.h"
#include "server/memory_estimates.h"
#include "server/protocols/choices.h"
#include "server/protocols/protocols.h"
#include "server/token_spelling.h"
#include "text/utf8_stream.h"

namespace lowbit {
namespace {

/// OpenAI's default "max_tokens" for /v1/completions.
constexpr size_t kDefaultCompletionTokens = 16;
/// Each takes about 25 bytes until the response is sent.
constexpr size_t kMostEchoedLogprobs = 2'000'000;

class CompletionWriter final : public ChoiceWriter {
 public:
  /// `echo` goes before the reply.
  CompletionWriter(const ReplySpec& job, std::string echo, const Tokenizer& tokenizer);

  std::vector<Choice> chunks(const ReplyEvent& event) override { return {whole(event)}; }
  Choice whole(const ReplyEvent& events) override;

 private:
  /// One token's entry in the four arrays of "logprobs".
  struct Entry {
    Token token;
    const ScoredToken* score;  ///< Null for the prompt's first token.
    size_t offset;
  };

  std::vector<Entry> entries_of(const ReplyEvent& event, bool is_first, std::string_view text);
  Json top_logprobs_of(const Entry& entry) const;

  const Tokenizer& tokenizer_;
  const bool is_scored_;
  const std::optional<Token> first_scored_;  ///< The prompt's first token, if the prompt is scored.
  const size_t echoed_characters_;
  bool has_begun_ = false;
  Utf8Stream characters_;
  size_t offset_ = 0;  ///< In characters.
  std::string echo_;   ///< Cleared once it is written.
};

CompletionWriter::CompletionWriter(const ReplySpec& job, std::string echo, const Tokenizer& tokenizer)
    : tokenizer_(tokenizer),
      is_scored_(job.alternatives.has_value()),
      first_scored_(job.scores_prompt ? std::optional(job.prompt.front()) : std::nullopt),
      echoed_characters_(count_characters(echo)),
      echo_(std::move(echo)) {}

Choice CompletionWriter::whole(const ReplyEvent& events) {
  const bool is_first = !std::exchange(has_begun_, true);
  const std::string text = std::exchange(echo_, {}) + events.text;
  Choice choice{{{"text", text}, {"finish_reason", events.end ? Json(finish_reason(events.end->finish)) : Json()}}};
  if (!is_scored_) return choice;

  const auto entries = std::make_shared<const std::vector<Entry>>(entries_of(events, is_first, text));
  const auto add_array = [&](const char* name, auto value_of) {
    choice.logprobs.emplace_back(name, LazyArray{entries->size(), [entries, value_of](size_t index) {
                                                   return Json(value_of((*entries)[index]));
                                                 }});
  };
  add_array("tokens", [this](const Entry& entry) { return token_spelling(tokenizer_.piece(entry.token)); });
  add_array("token_logprobs",
            [](const Entry& entry) { return entry.score != nullptr ? Json(entry.score->log_probability) : Json(); });
  add_array("top_logprobs", [this](const Entry& entry) { return top_logprobs_of(entry); });
  add_array("text_offset", [](const Entry& entry) { return entry.offset; });
  return choice;
}

std::vector<CompletionWriter::Entry> CompletionWriter::entries_of(const ReplyEvent& event, bool is_first,
                                                                  std::string_view text) {
  std::vector<Entry> entries;
  const auto add = [&](Token token, const ScoredToken* score) {
    entries.push_back({token, score, offset_});
    const std::string_view piece = tokenizer_.piece(token);
    // An added BOS token is not in the prompt's text, so it does not advance the offset.
    const bool is_unseen = score == nullptr && !text.starts_with(piece) && tokenizer_.is_special(token);
    if (!is_unseen) offset_ += count_characters(characters_.push(piece));
  };
  if (is_first && first_scored_) {
    add(*first_scored_, nullptr);
    for (const ScoredToken& score : event.prompt_scores) add(score.token, &score);
    offset_ = echoed_characters_;
  }
  for (const ScoredToken& score : event.scores) add(score.token, &score);
  // Evaluation harnesses ask for one token, and drop the last entry whatever it is.
  if (first_scored_ && event.end && event.end->stop_token) add(event.end->stop_token->token, &*event.end->stop_token);
  return entries;
}

Json CompletionWriter::top_logprobs_of(const Entry& entry) const {
  Json likeliest;
  if (entry.score == nullptr) return likeliest;
  for (const TokenLogprob& other : entry.score->likeliest) {
    likeliest.emplace(token_spelling(tokenizer_.piece(other.token)), other.log_probability);
  }
  likeliest.emplace(token_spelling(tokenizer_.piece(entry.token)), entry.score->log_probability);
  return likeliest;
}

/// A prompt is a string or an array of token ids, and a request has one or an array of them.
std::vector<Field> list_prompts(const Field& prompt) {
  const Json& value = prompt.json();
  if (!value.is_array() || value.empty() || value.front().is_number()) return {prompt};
  if (value.size() > GenerationRequest::kMostChoices)
    prompt.refuse(fmt::format("may hold {} prompts at most", GenerationRequest::kMostChoices));
  return prompt.items();
}

/// "logprobs" is the number of top logprobs, or else a boolean that goes with "top_logprobs", as in chat.
std::optional<size_t> read_completion_alternatives(const Field& body) {
  const Field logprobs = body["logprobs"];
  if (!logprobs || logprobs.json().is_boolean()) return read_top_logprobs(body);
  return logprobs.or_else(body["top_logprobs"]).integer(0, kMaxTopLogprobs);
}

void refuse_chat_fields(const Field& body) {
  const Field choice = body["tool_choice"];
  const bool demands_call = choice && choice.json() != "auto" && choice.json() != "none";
  if (demands_call) choice.refuse_unsupported("is for /v1/chat/completions");
  for (const char* name : {"tools", "messages"}) {
    if (!body[name].is_blank()) body[name].refuse_unsupported("is for /v1/chat/completions");
  }
}

/// Returns the prompt's text for "echo". It charges a copy for each choice, and one more for the choice being sent.
std::string read_echo(const Field& prompt, const ReplySpec& job, const ServedModel& model, GenerationRequest& request) {
  const bool is_text = prompt.json().is_string();
  const size_t bytes = is_text ? prompt.text()->size() : bytes_of_pieces(job.prompt, model.tokenizer);
  request.memory.grow((request.choices_per_prompt + 1) * bytes);
  return is_text ? *prompt.text() : model.tokenizer.decode(job.prompt);
}

GenerationRequest read_completion(const ModelCall& call) {
  const Field& body = call.body;
  const ServedModel& model = call.model;
  refuse_foreign_fields(body);
  GenerationRequest request(call);
  ChoicesWriter& writer = ChoicesWriter::attach(request, call, {"cmpl-", "text_completion", "text_completion"});
  refuse_chat_fields(body);
  const bool echoes = body["echo"].boolean().value_or(false);
  const bool has_suffix = !body["suffix"].text().value_or("").empty();
  if (echoes && has_suffix) body["echo"].refuse_unsupported("cannot go with 'suffix'");

  GenerationOptions defaults = model.defaults;
  if (defaults.max_tokens == kUnlimited) defaults.max_tokens = kDefaultCompletionTokens;
  ReplySpec pattern{{}, read_generation(body, defaults, model.vocabulary, 0), read_completion_alternatives(body)};
  pattern.scores_prompt = echoes && pattern.alternatives;
  pattern.cache_scope = read_cache_scope(body);
  writer.warnings = request.prepare_raw(pattern, read_response_format(body["response_format"])).warnings;

  size_t echoed_logprobs = 0;
  for (const Field& prompt : list_prompts(body["prompt"].required())) {
    ReplySpec job = pattern;
    if (prompt.json().is_string() || has_suffix) {
      set_raw_prompt(call, prompt, body["suffix"], job);
    } else {
      job.prompt = prompt.tokens(model.vocabulary);
    }
    request.add_jobs(job, prompt, sizeof(CompletionWriter));
    if (job.scores_prompt) echoed_logprobs += request.choices_per_prompt * job.prompt.size() * (*job.alternatives + 1);
    if (echoed_logprobs > kMostEchoedLogprobs) {
      body["echo"].refuse(
          fmt::format("would give more than {} logprobs; send fewer prompts at once", kMostEchoedLogprobs));
    }
    const std::string echo = echoes ? read_echo(prompt, job, model, request) : "";
    while (writer.choices.size() < request.jobs.size()) {
      writer.choices.push_back(std::make_unique<CompletionWriter>(job, echo, model.tokenizer));
    }
  }
  return request;
}

}  // namespace

Protocol openai_completions_protocol(Api& api) {
  return {{api.post("/v1/completions", read_completion)}};
}

}  // namespace lowbit
