#include <random>

#include <nlohmann/json.hpp>

#include "fuzz/harness.h"
#include "fuzz/targets.h"
#include "fuzz/usage.h"
#include "text/chat_messages.h"
#include "text/grammar/json_schema.h"
#include "text/grammar/matcher.h"
#include "text/grammar/token_constraint.h"
#include "text/jinja/template.h"
#include "text/tokenizer/gguf_writer.h"

namespace lowbit::fuzz {
namespace {

/// Follows random bytes that the grammar allows.
void walk(GrammarMatcher& matcher, std::minstd_rand& random) {
  constexpr size_t kLongestText = 60;
  std::string text;
  GrammarMatcher::State state = matcher.start();
  while (text.size() < kLongestText) {
    if (matcher.can_end(state) && random() % 2 == 0) break;
    matcher.renew_allowance();
    // An odd stride visits all 256 bytes.
    const size_t first = random();
    const size_t stride = random() | 1;
    GrammarMatcher::State next = GrammarMatcher::kRefused;
    for (size_t i = 0; i < 256 && next == GrammarMatcher::kRefused; ++i) {
      const auto byte = static_cast<uint8_t>(first + i * stride);
      next = matcher.step(state, byte, false);
      if (next != GrammarMatcher::kRefused) text += static_cast<char>(byte);
    }
    require(next != GrammarMatcher::kRefused || matcher.can_end(state), "whatever has begun can be finished");
    if (next == GrammarMatcher::kRefused) break;
    state = next;
  }
  if (matcher.can_end(state)) require(Json::accept(text), "a whole match is JSON: " + text);
}

void use_tokenizer_files(std::string_view main_file, std::string_view input) {
  const std::string_view names[] = {main_file,           "tokenizer_config.json",  "special_tokens_map.json",
                                    "added_tokens.json", "generation_config.json", "config.json"};
  const auto sections = sections_of(input, std::size(names) + 1);
  const Checkpoint folder(write_folder(names, sections), Parts::text_only);
  const Tokenizer read(folder);
  refusable([&] { use_tokenizer(read, sections[std::size(names)]); });
  refusable([&] { use_text(folder); });
  const PairFraming& framing = read.pair_framing();
  require(framing.second_type_from.value_or(0) <= framing.separator.size(), "the second type starts in the separator");
  for (const Token id : framing.separator) require(static_cast<size_t>(id) < read.size(), "separators are tokens");
  const TokenTrie trie(read);
  GgufWriter writer;
  write_gguf_tokenizer(read_folder_tokenizer(folder), read.size(), writer);
}

}  // namespace

void tokenizer(std::string_view input) {
  use_tokenizer_files(input.starts_with('[') ? "vocab.txt" : "tokenizer.json", input);
}

void sentencepiece(std::string_view input) {
  use_tokenizer_files("tokenizer.model", input);
}

void jinja(std::string_view input) {
  using namespace lowbit::jinja;
  const auto sections = sections_of(input, 3);
  const Template parsed(sections[0]);
  Dict variables;
  variables.set(Text("bos_token"), Text("<s>"));
  variables.set(Text("eos_token"), Text("</s>"));
  variables.set(Text("add_generation_prompt"), true);
  if (!sections[1].empty()) variables.set(Text("messages"), messages_value(parse_json(sections[1], "the messages")));
  if (!sections[2].empty()) variables.set(Text("tools"), tools_value(parse_json(sections[2], "the tools")));
  const Text text = parsed.render(variables);
  for (size_t at = 0; at < std::min<size_t>(text.size(), 1000); ++at) text.author(at);
}

void schema(std::string_view input) {
  GrammarBuilder builder;
  const SchemaRule compiled = add_json_schema(builder, parse_json(input, "the schema"));
  GrammarMatcher matcher(std::move(builder).build(compiled.rule));
  std::minstd_rand random(input.size());
  walk(matcher, random);
  walk(matcher, random);
}

}  // namespace lowbit::fuzz
