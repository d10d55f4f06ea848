#include "server/foreign_fields.h"

#include <nlohmann/json.hpp>

namespace lowbit {
namespace {

struct ForeignField {
  const char* name;
  const char* neutral = "null";  ///< As JSON. An empty string, array or object is neutral too.
  const char* instead = nullptr;
};

constexpr ForeignField kForeignFields[] = {
    // OpenAI
    {"audio"},
    {"modalities", R"(["text"])"},
    {"functions", "null", "tools"},
    {"function_call", R"("none")", "tool_choice"},
    {"web_search_options"},
    {"verbosity", R"("medium")"},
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
    // Other samplers
    {"typical_p", "1"},
    {"tfs_z", "1"},
    {"top_a", "0"},
    {"top_n_sigma", "-1"},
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
    {"lora"},
    {"include_stop_str_in_output", "false"},
    {"prompt_logprobs", "null", "echo"},
    {"n_probs", "0", "logprobs"},
};

}  // namespace

void refuse_foreign_fields(const Field& body) {
  for (const ForeignField& foreign : kForeignFields) {
    const Field field = body[foreign.name];
    // Empty options are how a search is asked for.
    const bool is_empty = field.is_blank() && field.name() != "web_search_options";
    if (!field || is_empty || field.json() == parse_json(foreign.neutral, foreign.name)) continue;
    field.refuse_unsupported(foreign.instead == nullptr
                                 ? "would change the answer, and is not supported; leave it out"
                                 : std::string("is not supported; use '") + foreign.instead + "' instead");
  }
}

}  // namespace lowbit
