#include "server/fields/common_fields.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <utility>

#include <nlohmann/json.hpp>

#include "server/api_error.h"

namespace lowbit {
namespace {

constexpr int64_t kLargestCount = std::numeric_limits<int32_t>::max();
constexpr size_t kMostStopStrings = 64;
constexpr size_t kLongestStopString = 1024;
constexpr size_t kLongestScopeField = 1024;

std::optional<uint64_t> read_seed(const Field& seed) {
  if (seed.json().is_number_unsigned()) return seed.json().get<uint64_t>();
  const auto number = seed.integer(std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max());
  // Clients made for llama.cpp send -1 to mean none.
  if (number.value_or(-1) == -1) return std::nullopt;
  return static_cast<uint64_t>(*number);
}

void read_sampling(const Field& body, GenerationOptions& options) {
  SamplingOptions& sampling = options.sampling;
  sampling.temperature = body["temperature"].number(0, 2).value_or(sampling.temperature);
  if (!body["do_sample"].boolean().value_or(true)) sampling.temperature = 0;
  sampling.top_p = body["top_p"].number(0, 1).value_or(sampling.top_p);
  sampling.min_p = body["min_p"].number(0, 1).value_or(sampling.min_p);
  if (const auto top_k = body["top_k"].integer(-1, kLargestCount)) sampling.top_k = static_cast<size_t>(*top_k);
  if (const auto seed = read_seed(body["seed"])) sampling.seed = seed;

  sampling.presence_penalty = body["presence_penalty"].number(-2, 2).value_or(sampling.presence_penalty);
  sampling.frequency_penalty = body["frequency_penalty"].number(-2, 2).value_or(sampling.frequency_penalty);
  const Field repeat = body["repetition_penalty"].or_else(body["repeat_penalty"]);
  sampling.repeat_penalty = repeat.number(0.001, 1000).value_or(sampling.repeat_penalty);
  // OpenAI's two penalties count all of the reply, and none of the prompt.
  const auto is_set = [&](const char* key) { return body[key] && body[key].json() != 0; };
  if (is_set("presence_penalty") || is_set("frequency_penalty")) {
    options.penalizes_prompt = false;
    sampling.penalty_window = kUnlimited;
  }
  if (const auto window = body["repeat_last_n"].integer(-1, kLargestCount)) {
    sampling.penalty_window = static_cast<size_t>(*window);
  }
}

/// Each alias of "max_tokens" is an upper bound, so the lowest wins. -1 becomes kUnlimited.
std::optional<size_t> read_token_limit(const Field& body, int64_t least_tokens) {
  std::optional<size_t> limit = body["n_predict"].integer(-1, kLargestCount);
  for (const char* name : {"max_completion_tokens", "max_tokens", "max_output_tokens", "max_new_tokens"}) {
    const std::optional<size_t> tokens =
        body[name].json() == -1 ? kUnlimited : std::optional<size_t>(body[name].integer(least_tokens, kLargestCount));
    if (tokens) limit = std::min(*tokens, limit.value_or(kUnlimited));
  }
  return limit;
}

std::vector<LogitBias> read_biases(const Field& field, size_t vocabulary) {
  if (field.json().empty()) return {};
  if (!field.json().is_object()) field.refuse("must be an object from token ids to numbers");
  std::vector<LogitBias> biases;
  for (const auto& [key, value] : field.json().get_ref<const Json::object_t&>()) {
    size_t id = vocabulary;
    const char* end = key.data() + key.size();
    if (std::from_chars(key.data(), end, id).ptr != end || id >= vocabulary) {
      field.refuse(fmt::format("must have token ids from 0 to {} as its keys", vocabulary - 1));
    }
    const double bias = *Field(value, field.name() + '.' + key).required().number(-100, 100);
    biases.push_back({static_cast<Token>(id), static_cast<float>(bias)});
  }
  return biases;
}

}  // namespace

void add_stop_strings(const Field& stop, std::vector<std::string>& strings) {
  if (stop.json().size() > kMostStopStrings) stop.refuse(fmt::format("may hold {} strings at most", kMostStopStrings));
  for (const Field& item : stop.json().is_string() ? std::vector{stop} : stop.items()) {
    std::string text = *item.required().text();
    if (text.size() > kLongestStopString) item.refuse(fmt::format("may have {} bytes at most", kLongestStopString));
    if (!text.empty()) strings.push_back(std::move(text));
  }
}

std::string read_text_parts(const Field& content, std::initializer_list<std::string_view> types) {
  if (!content.json().is_array()) return content.text().value_or("");
  std::string text;
  const char* separator = "";
  for (const Field& part : content.items()) {
    const std::string type = *part["type"].required().text();
    if (std::ranges::count(types, type) == 0)
      part["type"].refuse_unsupported("must be text, or a picture where the protocol has those");
    text += std::exchange(separator, "\n") + *part[type == "refusal" ? "refusal" : "text"].required().text();
  }
  return text;
}

/// A JSON array of the fields, so that no two combinations of them give the same text.
std::optional<std::string> read_cache_scope(const Field& body) {
  Json scope = Json::array();
  // Anthropic's clients name their user among the metadata.
  const Field user_id = body["metadata"].json().is_object() ? body["metadata"]["user_id"] : body["user_id"];
  for (const Field& field :
       {body["cache_salt"], body["prompt_cache_key"], body["user"], body["safety_identifier"], user_id}) {
    const std::string text = field.json().is_number() ? serialized(field.json()) : field.text().value_or("");
    if (text.size() > kLongestScopeField) field.refuse(fmt::format("may have {} bytes at most", kLongestScopeField));
    scope.push_back(text);
  }
  if (!body["cache_prompt"].boolean().value_or(true)) return std::nullopt;
  return serialized(scope);
}

std::optional<size_t> read_top_logprobs(const Field& body) {
  const auto alternatives = body["top_logprobs"].integer(0, kMaxTopLogprobs).value_or(0);
  if (body["logprobs"].boolean().value_or(false)) return alternatives;
  if (alternatives > 0) body["top_logprobs"].refuse("needs 'logprobs' to be true");
  return std::nullopt;
}

GenerationOptions read_generation(const Field& body, GenerationOptions defaults, size_t vocabulary,
                                  int64_t least_tokens) {
  GenerationOptions options = std::move(defaults);
  read_sampling(body, options);
  options.max_tokens = read_token_limit(body, least_tokens).value_or(options.max_tokens);
  options.hides_special_tokens = body["skip_special_tokens"].boolean().value_or(false);
  options.biases = read_biases(body["logit_bias"], vocabulary);
  add_stop_strings(body["stop"], options.stop_strings);
  if (body["ignore_eos"].boolean().value_or(false)) options.stop_tokens.clear();
  if (body["stop_token_ids"].json().size() > kMostStopStrings) body["stop_token_ids"].refuse("has too many tokens");
  for (const Token token : body["stop_token_ids"].tokens(vocabulary)) options.stop_tokens.push_back(token);
  return options;
}

}  // namespace lowbit
