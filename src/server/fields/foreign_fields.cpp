#include "server/fields/foreign_fields.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace lowbit {
namespace {

struct ForeignField {
  const char* name;
  const char* neutral = "null";  ///< As JSON. An empty string, array or object is neutral too.
  const char* instead = nullptr;
  const char* also_neutral = "null";
};

constexpr ForeignField kForeignFields[] = {
    // OpenAI
    {"audio"},
    {"modalities", R"(["text"])"},
    {"functions", "null", "tools"},
    {"function_call", R"("none")", "tool_choice"},
    {"web_search_options"},
    {"verbosity", R"("medium")"},
    {"moderation"},
    // Other grammars
    {"grammar", "null", "response_format"},
    {"json_schema", "null", "response_format"},
    {"regex", "null", "response_format"},
    {"ebnf", "null", "response_format"},
    {"guided_json", "null", "response_format"},
    {"guided_regex", "null", "response_format"},
    {"guided_choice", "null", "response_format"},
    {"guided_grammar", "null", "response_format"},
    {"structured_outputs", "null", "response_format"},
    {"structural_tag", "null", "response_format"},
    {"format", "null", "response_format"},
    // Other samplers
    {"options"},
    {"num_predict", "-1", "max_tokens"},
    {"stop_sequences", "null", "stop"},
    {"adaptive_target", "-1"},
    {"min_keep", "0", nullptr, "1"},
    {"n_indent", "0"},
    {"t_max_predict_ms", "-1", "max_tokens", "0"},
    {"min_new_tokens", "0"},
    {"max_repetition_pattern_size", "0"},
    {"vllm_xargs"},
    {"typical_p", "1"},
    {"tfs_z", "1"},
    {"top_a", "0"},
    {"top_n_sigma", "-1", nullptr, "0"},
    {"mirostat", "0"},
    {"mirostat_mode", "0"},
    {"dynatemp_range", "0"},
    {"dry_multiplier", "0"},
    {"xtc_probability", "0"},
    {"samplers"},
    {"use_beam_search", "false"},
    {"num_beams", "1"},
    {"length_penalty", "1"},
    {"no_repeat_ngram_size", "0"},
    {"min_tokens", "0"},
    {"bad_words", "null", "logit_bias"},
    {"allowed_token_ids", "null", "logit_bias"},
    {"logits_processors"},
    // Other prompts, models and outputs
    {"chat_template"},
    {"documents"},
    {"continue_final_message", "false"},
    {"truncate_prompt_tokens"},
    {"input_prefix", "null", "prompt"},
    {"input_suffix", "null", "suffix"},
    {"prompt_embeds", "null", "prompt"},
    {"generation_prompt"},
    {"system", "null", "messages"},
    {"images"},
    {"lora"},
    {"parse_tool_calls", "true"},
    {"include_reasoning", "true"},
    {"reasoning_format", R"("auto")", nullptr, R"("deepseek")"},
    {"post_sampling_probs", "false"},
    {"response_fields"},
    {"return_tokens", "false"},
    {"return_token_ids", "false"},
    {"return_tokens_as_token_ids", "false"},
    {"include_stop_str_in_output", "false"},
    {"prompt_logprobs", "null", "echo"},
    {"n_probs", "0", "logprobs"},
};

}  // namespace

void refuse_foreign_fields(const Field& body, std::initializer_list<std::string_view> own) {
  for (const ForeignField& foreign : kForeignFields) {
    if (std::ranges::count(own, foreign.name) > 0) continue;
    const Field field = body[foreign.name];
    // An empty "web_search_options" object still requests a search.
    const bool is_empty = field.is_blank() && field.name() != "web_search_options";
    const auto equals = [&](const char* text) { return field.json() == parse_json(text, foreign.name); };
    if (!field || is_empty || equals(foreign.neutral) || equals(foreign.also_neutral)) continue;
    field.refuse_unsupported(foreign.instead == nullptr
                                 ? "would change the answer, and is not supported; leave it out"
                                 : std::string("is not supported; use '") + foreign.instead + "' instead");
  }
}

}  // namespace lowbit
