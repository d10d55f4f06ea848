#include "text/model_defaults.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/checkpoint.h"
#include "io/stores/ollama_manifest.h"
#include "text/chat_template.h"
#include "text/chat_template_source.h"
#include "text/markers.h"
#include "text/named_tokens.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

class StopTokens {
 public:
  explicit StopTokens(const Tokenizer& tokenizer) : tokenizer_(tokenizer) {}

  /// Converters write -1, as a signed or an unsigned number, for "none".
  void add_id(std::optional<int64_t> id) {
    if (id && *id >= 0 && *id <= std::numeric_limits<Token>::max()) tokens_.push_back(static_cast<Token>(*id));
  }

  void add_piece(std::string_view piece) { add_id(tokenizer_.find(piece)); }

  void add_known_ends_of_turn() {
    // In the Harmony format this one closes each part of a reply.
    const bool has_parts = tokenizer_.find("<|return|>") || tokenizer_.find("<|flush|>");
    for (const std::string_view piece : kEndsOfTurn) {
      if (!has_parts || piece != "<|end|>") add_piece(piece);
    }
    // Qwen has this one as text.
    if (const auto id = tokenizer_.find("</s>"); id && tokenizer_.is_special(*id)) add_id(id);
  }

  void add_end_of_template(const Checkpoint& checkpoint) {
    try {
      const ChatTemplateSource source = read_chat_template_source(checkpoint, tokenizer_);
      if (const auto chat = ChatTemplate::load(source, tokenizer_)) add_id(chat->end_of_turn());
    } catch (const Error&) {
      return;  // A chat reports a broken template, and a raw prompt does not need one.
    }
  }

  void add_eos_ids(const Json& config, std::string_view file_name) {
    // Iterating visits nothing for null, and a lone number once.
    for (const Json& id : member(config, "eos_token_id")) {
      const double number = id.is_number() ? id.get<double>() : std::numeric_limits<double>::quiet_NaN();
      if (number != std::floor(number)) fail("{}: eos_token_id must be an integer or a list of integers", file_name);
      if (number >= 0 && number < 0x1p62) add_id(static_cast<int64_t>(number));
    }
  }

  std::vector<Token> sorted() && {
    std::ranges::sort(tokens_);
    tokens_.erase(std::unique(tokens_.begin(), tokens_.end()), tokens_.end());
    return std::move(tokens_);
  }

 private:
  const Tokenizer& tokenizer_;
  std::vector<Token> tokens_;
};

std::vector<Token> stop_tokens(const Checkpoint& checkpoint, const Tokenizer& tokenizer, const Json& generation) {
  StopTokens stops(tokenizer);
  stops.add_known_ends_of_turn();
  stops.add_end_of_template(checkpoint);
  if (checkpoint.container() == Container::gguf) {
    for (const char* kind : {"eos", "eot", "eom"}) {
      stops.add_id(checkpoint.metadata().integer(fmt::format("tokenizer.ggml.{}_token_id", kind)));
    }
    for (const std::string_view piece : kEndsOfFile) stops.add_piece(piece);
    return std::move(stops).sorted();
  }
  const NamedTokens named = read_named_tokens(checkpoint, checkpoint.read_json("tokenizer_config.json"));
  if (named.by_role.contains("eos_token")) stops.add_piece(named.by_role.at("eos_token").content);
  stops.add_eos_ids(generation, "generation_config.json");
  const Json config = checkpoint.read_json("config.json");
  stops.add_eos_ids(config, "config.json");
  stops.add_eos_ids(member(config, "text_config"), "config.json");
  return std::move(stops).sorted();
}

/// A negative count means no limit.
size_t to_count(double number) {
  return number >= 0 && number < 1e9 ? static_cast<size_t>(number) : kUnlimited;
}

SamplingOptions gguf_sampling(const Metadata& metadata) {
  const auto number = [&](const char* name) { return metadata.number(fmt::format("general.sampling.{}", name)); };
  SamplingOptions options;
  options.temperature = number("temp").value_or(options.temperature);
  options.top_p = number("top_p").value_or(options.top_p);
  options.min_p = number("min_p").value_or(options.min_p);
  options.repeat_penalty = number("penalty_repeat").value_or(options.repeat_penalty);
  if (const auto top_k = number("top_k")) options.top_k = to_count(*top_k);
  if (const auto window = number("penalty_last_n")) options.penalty_window = to_count(*window);
  return options;
}

SamplingOptions folder_sampling(const Json& generation) {
  const auto number = [&](const char* key) -> std::optional<double> {
    const Json& value = member(generation, key);
    if (value.is_null()) return std::nullopt;
    if (!value.is_number()) fail("generation_config.json: {} must be a number", key);
    return value.get<double>();
  };
  SamplingOptions options;
  const Json& do_sample = member(generation, "do_sample");
  if (!do_sample.is_null() && !do_sample.is_boolean()) fail("generation_config.json: do_sample must be true or false");
  const bool samples = do_sample.is_null() || do_sample.get<bool>();
  if (do_sample.is_boolean() && samples) {
    // Such a file omits the values that equal the defaults of transformers.
    options = {.temperature = 1, .top_k = 50, .top_p = 1};
  }
  options.temperature = samples ? number("temperature").value_or(options.temperature) : 0;
  options.top_p = number("top_p").value_or(options.top_p);
  options.min_p = number("min_p").value_or(options.min_p);
  if (const auto top_k = number("top_k")) options.top_k = to_count(*top_k);
  if (const auto penalty = number("repetition_penalty")) {
    options.repeat_penalty = *penalty;
    options.penalty_window = kUnlimited;
  }
  return options;
}

std::vector<Token> suppressed_tokens(const Checkpoint& checkpoint, const Tokenizer& tokenizer, const Json& generation) {
  std::vector<int64_t> ids =
      checkpoint.metadata().integers("tokenizer.ggml.suppress_tokens").value_or(std::vector<int64_t>());
  for (const Json& id : member(generation, "suppress_tokens")) {
    if (!id.is_number_integer()) fail("generation_config.json: suppress_tokens must be a list of integers");
    ids.push_back(id.get<int64_t>());
  }
  std::erase_if(ids, [&](int64_t id) { return static_cast<uint64_t>(id) >= tokenizer.size(); });
  return {ids.begin(), ids.end()};
}

/// Of the PARAMETER lines in a Modelfile, those for sampling and stopping.
void apply_ollama_parameters(const Json& parameters, ModelDefaults& defaults) {
  SamplingOptions& options = defaults.sampling;
  for (const auto& [name, value] : parameters.get_ref<const Json::object_t&>()) {
    if (!value.is_number()) continue;
    const auto number = value.get<double>();
    if (name == "temperature") options.temperature = number;
    if (name == "top_k") options.top_k = to_count(number);
    if (name == "top_p") options.top_p = number;
    if (name == "min_p") options.min_p = number;
    if (name == "repeat_penalty") options.repeat_penalty = number;
    if (name == "presence_penalty") options.presence_penalty = number;
    if (name == "frequency_penalty") options.frequency_penalty = number;
    if (name == "repeat_last_n") options.penalty_window = to_count(number);
  }
  for (const Json& stop : member(parameters, "stop")) {
    if (stop.is_string() && !stop.get_ref<const std::string&>().empty()) defaults.stop_strings.push_back(stop);
  }
}

}  // namespace

ModelDefaults model_defaults(const Checkpoint& checkpoint, const Tokenizer& tokenizer) {
  const Json generation = checkpoint.read_json("generation_config.json");
  const bool is_gguf = checkpoint.container() == Container::gguf;
  ModelDefaults defaults{.sampling = is_gguf ? gguf_sampling(checkpoint.metadata()) : folder_sampling(generation),
                         .stop_tokens = stop_tokens(checkpoint, tokenizer, generation),
                         .suppressed_tokens = suppressed_tokens(checkpoint, tokenizer, generation)};
  if (const OllamaManifest* ollama = checkpoint.ollama_manifest())
    apply_ollama_parameters(ollama->parameters, defaults);
  return defaults;
}

}  // namespace lowbit
