#include <nlohmann/json.hpp>

#include "engine/infill.h"
#include "engine/prompt.h"
#include "server/common_fields.h"
#include "server/completion_writer.h"
#include "server/memory_estimates.h"
#include "server/schema_fields.h"

namespace lowbit {
namespace {

/// OpenAI's default "max_tokens" for /v1/completions.
constexpr size_t kDefaultCompletionTokens = 16;
/// Each takes about 25 bytes until the response is sent.
constexpr size_t kMostEchoedLogprobs = 2'000'000;

/// A prompt is a string or an array of token ids, and a request has one or an array of them.
std::vector<Field> list_prompts(const Field& prompt) {
  const Json& value = prompt.json();
  if (!value.is_array() || value.empty() || value.front().is_number()) return {prompt};
  if (value.size() > kMostChoices) prompt.refuse(fmt::format("may hold {} prompts at most", kMostChoices));
  return prompt.items();
}

void read_prompt(const Field& prompt, const Field& body, const ServedModel& model, ReplySpec& job) {
  const std::string suffix = body["suffix"].text().value_or("");
  const size_t text_bytes = prompt.json().is_string() ? prompt.text()->size() + suffix.size() : 0;
  model.check_size(text_bytes, prompt.name());
  const MemoryLease tokenizing(job.account, "tokenizing the prompt", bytes_to_tokenize(text_bytes));
  if (!suffix.empty()) {
    const auto infill = infill_prompt(model.tokenizer, *prompt.required().text(), suffix);
    if (!infill) body["suffix"].refuse_unsupported("needs a model with tokens for filling in the middle");
    if (!body["add_special_tokens"].boolean().value_or(true))
      body["add_special_tokens"].refuse_conflict_with(body["suffix"]);
    job.prompt = infill->ids;
    if (body["ignore_eos"].boolean().value_or(false)) return;
    job.options.stop_tokens.insert(job.options.stop_tokens.end(), infill->stop_tokens.begin(),
                                   infill->stop_tokens.end());
  } else if (!prompt.json().is_string()) {
    job.prompt = prompt.tokens(model.vocabulary);
  } else if (body["add_special_tokens"].boolean().value_or(true)) {
    job.prompt = raw_prompt(model.tokenizer, *prompt.text()).ids;
  } else {
    job.prompt = model.tokenizer.encode(*prompt.text());
  }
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

}  // namespace

GenerationRequest read_completion_request(const Field& body, const ServedModel& model, const SharedAccount& account) {
  GenerationRequest request = begin_request({"cmpl-", "text_completion", "text_completion"}, body, account);
  refuse_chat_fields(body);
  const bool echoes = body["echo"].boolean().value_or(false);
  if (echoes && !body["suffix"].text().value_or("").empty()) body["echo"].refuse_unsupported("cannot go with 'suffix'");

  GenerationOptions defaults = model.defaults;
  defaults.continues_text = true;
  if (defaults.max_tokens == kUnlimited) defaults.max_tokens = kDefaultCompletionTokens;
  ReplySpec pattern{{}, read_generation(body, defaults, model.vocabulary, 0), read_completion_alternatives(body)};
  pattern.scores_prompt = echoes && pattern.alternatives;
  pattern.cache_scope = read_cache_scope(body);
  pattern.account = account;
  GrammarBuilder builder = grammar_builder_for(request);
  if (const auto value = read_response_format(body, builder, request)) {
    const GrammarBuilder::Rule reply = builder.sequence({builder.whitespace(), *value});
    pattern.options.constraint = model.text.constraint(std::move(builder).build(reply));
  }

  size_t echoed_logprobs = 0;
  for (const Field& prompt : list_prompts(body["prompt"].required())) {
    ReplySpec job = pattern;
    read_prompt(prompt, body, model, job);
    add_jobs(request, job, sizeof(CompletionWriter), prompt, model);
    if (job.scores_prompt) echoed_logprobs += request.choices_per_prompt * job.prompt.size() * (*job.alternatives + 1);
    if (echoed_logprobs > kMostEchoedLogprobs) {
      body["echo"].refuse(
          fmt::format("would give more than {} logprobs; send fewer prompts at once", kMostEchoedLogprobs));
    }
    const std::string echo = echoes ? read_echo(prompt, job, model, request) : "";
    while (request.writers.size() < request.jobs.size()) {
      request.writers.push_back(std::make_unique<CompletionWriter>(job, echo, model.tokenizer));
    }
  }
  return request;
}

}  // namespace lowbit
