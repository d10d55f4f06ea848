#include "convert/gguf_settings.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "io/byte_reader.h"
#include "text/chat_template_source.h"
#include "text/markers.h"
#include "text/model_defaults.h"
#include "text/tokenizer.h"
#include "text/tokenizer/gguf_writer.h"

namespace lowbit {
namespace {

void add_special_tokens(const Tokenizer& tokenizer, const TokenizerDescription& description,
                        const ChatTemplateSource& chat, std::vector<Token> stops, GgufWriter& gguf) {
  std::map<std::string_view, Token> ids;
  // "seperator" is how GGUF spells it.
  for (const auto& [role, variable] :
       {std::pair("bos", "bos_token"), std::pair("eos", "eos_token"), std::pair("unknown", "unk_token"),
        std::pair("padding", "pad_token"), std::pair("seperator", "sep_token"), std::pair("mask", "mask_token")}) {
    const auto piece = chat.special_tokens.find(variable);
    if (piece == chat.special_tokens.end()) continue;
    if (const std::optional<Token> id = tokenizer.find(piece->second)) ids[role] = *id;
  }
  if (!tokenizer.prefix().empty()) ids["bos"] = tokenizer.prefix()[0];
  if (!tokenizer.suffix().empty()) ids["eos"] = tokenizer.suffix()[0];
  if (const auto separator = gguf_separator(description)) ids["seperator"] = *separator;
  if (const auto* model = std::get_if<WordPieceModel>(&description.model)) ids["unknown"] = model->unknown;
  if (const auto* model = std::get_if<UnigramModel>(&description.model)) ids["unknown"] = model->unknown;
  // GGUF has only three keys for stop tokens. Those that loaders cannot recognize by their text sort last, and are
  // taken first.
  const auto is_unknown = [&](Token id) { return std::ranges::count(kEndsOfTurn, tokenizer.piece(id)) == 0; };
  std::ranges::sort(stops, {}, [&](Token id) { return std::pair(is_unknown(id), id); });
  for (const char* role : {"eos", "eot", "eom"}) {
    if (!stops.empty()) ids.emplace(role, stops.back());
    if (ids.contains(role)) std::erase(stops, ids[role]);
  }
  for (const auto& [role, id] : ids) gguf.add_u32(fmt::format("tokenizer.ggml.{}_token_id", role), id);
}

/// What generation_config.json states is written even where it is our default, since other programs have their own.
void add_sampling(const SamplingOptions& sampling, const Json& stated, GgufWriter& gguf) {
  const SamplingOptions usual;
  const auto add = [&](const char* name, const char* setting, double SamplingOptions::* option) {
    if (sampling.*option == usual.*option && member(stated, setting).is_null()) return;
    gguf.add_f32(fmt::format("general.sampling.{}", name), static_cast<float>(sampling.*option));
  };
  add("temp", "temperature", &SamplingOptions::temperature);
  add("top_p", "top_p", &SamplingOptions::top_p);
  add("min_p", "min_p", &SamplingOptions::min_p);
  add("penalty_repeat", "repetition_penalty", &SamplingOptions::repeat_penalty);
  // No limit becomes -1.
  if (sampling.top_k != usual.top_k || !member(stated, "top_k").is_null()) {
    gguf.add_i32("general.sampling.top_k", static_cast<int32_t>(sampling.top_k));
  }
  if (sampling.penalty_window != usual.penalty_window) {
    gguf.add_i32("general.sampling.penalty_last_n", static_cast<int32_t>(sampling.penalty_window));
  }
}

}  // namespace

void copy_gguf_settings(const Checkpoint& checkpoint, GgufWriter& gguf) {
  const std::span<const GgufHeader> headers = checkpoint.gguf_headers();
  for (const std::span<const std::byte> entry : headers.front().raw_entries) {
    ByteReader reader(entry, "the header of the source");
    const std::string_view key = reader.read_string();
    const bool is_stale = key.starts_with("split.") || key == "general.alignment" || key == "general.file_type";
    if (!is_stale) gguf.add_raw(entry);
  }
}

void add_gguf_text_settings(const Checkpoint& checkpoint, size_t vocabulary, GgufWriter& gguf) {
  const TokenizerDescription description = read_folder_tokenizer(checkpoint);
  write_gguf_tokenizer(description, vocabulary, gguf);
  const Tokenizer tokenizer(checkpoint);
  const ChatTemplateSource chat = read_chat_template_source(checkpoint, tokenizer);
  const ModelDefaults defaults = model_defaults(checkpoint, tokenizer);
  add_special_tokens(tokenizer, description, chat, defaults.stop_tokens, gguf);
  if (!defaults.suppressed_tokens.empty()) gguf.add_array("tokenizer.ggml.suppress_tokens", defaults.suppressed_tokens);
  add_sampling(defaults.sampling, checkpoint.read_json("generation_config.json"), gguf);
  // Whether other programs drop a space before punctuation as they decode.
  const Json settings = checkpoint.read_json("tokenizer_config.json");
  if (const Json& cleans = member(settings, "clean_up_tokenization_spaces"); cleans.is_boolean()) {
    gguf.add_bool("tokenizer.ggml.clean_spaces", cleans.get<bool>());
  }
  if (chat.standard) gguf.add_string("tokenizer.chat_template", *chat.standard);
  if (chat.tool_use) {
    gguf.add_string("tokenizer.chat_template.tool_use", *chat.tool_use);
    gguf.add_array("tokenizer.chat_templates", std::vector<std::string>{"tool_use"});
  }
}

}  // namespace lowbit
