#include "engine/embedding/embedding_input.h"

#include <algorithm>
#include <span>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/names.h"
#include "base/option_names.h"
#include "engine/prompt.h"
#include "io/printable.h"
#include "model/check_tokens.h"
#include "model/stack.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

const EmbedderSpec& spec_for(const LoadedModel& loaded, EmbeddingInputs::Task task) {
  const std::optional<EmbedderSpec>& spec = loaded.model().spec().embedder;
  const bool reranks = task == EmbeddingInputs::Task::rerank;
  if (spec && spec->reranks == reranks) return *spec;
  if (spec)
    fail("this model is {}",
         reranks ? "an embedder, not a reranker; use embed" : "a reranker, not an embedder; use rerank");
  fail("this model generates text, and its files do not make it {}; use one such as {}",
       reranks ? "a reranker" : "an embedder",
       reranks ? "cross-encoder/ms-marco-MiniLM-L6-v2" : "sentence-transformers/all-MiniLM-L6-v2");
}

std::string prompt_named(const EmbedderSpec& spec, const std::string& name) {
  const auto found = spec.prompts.find(name.empty() ? spec.default_prompt : name);
  if (found != spec.prompts.end()) return found->second;
  // As in sentence-transformers, these two may be asked of any model.
  if (name.empty() || name == "query" || name == "document") return "";
  fail_on(ErrorCode::bad_input, "prompt_name", "the model has no prompt called '{}'; it has {}", printable(name),
          spec.prompts.empty() ? "none"
                               : list_names(spec.prompts, [](const auto& prompt) { return printable(prompt.first); }));
}

void append(std::vector<Token>& tokens, std::span<const Token> more) {
  tokens.insert(tokens.end(), more.begin(), more.end());
}

}  // namespace

EmbeddingInputs::EmbeddingInputs(const LoadedModel& loaded, Task task, size_t max_length,
                                 const EmbeddingOptions& options)
    : loaded_(loaded),
      tokenizer_(loaded.tokenizer()),
      spec_(spec_for(loaded, task)),
      max_length_(max_length),
      truncates_(options.truncates),
      prompt_(prompt_named(spec_, options.prompt_name)) {
  if (options.dimensions > dimensions()) {
    fail_on(ErrorCode::bad_input, "dimensions", "{} is {}, and the model's vectors have {}", option_name("dimensions"),
            options.dimensions, dimensions());
  }
  pooling_.dimensions = options.dimensions;
  pooling_.normalizes = spec_.normalizes;
  if (!spec_.pools_prompt && !prompt_.empty())
    pooling_.first_pooled = tokenizer_.prefix().size() + plain_tokens(prompt_).size();
  if (spec_.reranks && !loaded.model().spec().is_bidirectional) prepare_decoder_prompt();
}

size_t EmbeddingInputs::dimensions() const {
  return spec_.reranks ? 1 : pooling_.dimensions != 0 ? pooling_.dimensions : loaded_.model().stack().pooler.outputs;
}

void EmbeddingInputs::prepare_decoder_prompt() {
  constexpr std::string_view kQuery = "{query}";
  constexpr std::string_view kDocument = "{document}";
  std::string text = spec_.rerank_template;
  if (const ChatTemplate* chat = text.empty() ? loaded_.text().chat_template() : nullptr) {
    Json messages =
        Json::array({{{"role", "query"}, {"content", kQuery}}, {{"role", "document"}, {"content", kDocument}}});
    if (!prompt_.empty()) messages.insert(messages.begin(), Json{{"role", "system"}, {"content", prompt_}});
    text = chat->apply(messages, {.add_generation_prompt = false}).text;
  }
  const size_t query = text.find(kQuery);
  const size_t document = text.find(kDocument, query);
  if (document == std::string::npos)
    fail("this reranker's template does not show a query and then a document; use another model");
  frame_ = {text.substr(0, query), text.substr(query + kQuery.size(), document - query - kQuery.size()),
            text.substr(document + kDocument.size())};
  if (!spec_.asks_yes_or_no) return;

  const std::optional<Token> yes = spec_.yes ? spec_.yes : tokenizer_.find("yes");
  pooling_.no = spec_.yes ? spec_.no : tokenizer_.find("no");
  if (!yes || (!spec_.yes && !pooling_.no)) fail(R"(this reranker has no tokens "yes" and "no"; use another model)");
  pooling_.yes = *yes;
  check_tokens(std::array{*yes, pooling_.no.value_or(0)}, loaded_.model().spec().vocabulary);
}

std::vector<Token> EmbeddingInputs::plain_tokens(std::string text) const {
  // The tokenizer refuses invalid UTF-8, and says where it is.
  if (spec_.lowers_case && find_invalid_utf8(text) == std::string::npos) text = lower_case_text(text);
  return encode_text(tokenizer_, text, {.are_parsed = false, .are_added = false});
}

size_t EmbeddingInputs::fitting(size_t length, size_t fixed, std::string_view name) const {
  if (length + fixed == 0) fail("{} is empty, and this model needs at least one token", name);
  if (length + fixed <= max_length_) return length;
  if (truncates_ && fixed < max_length_) return max_length_ - fixed;
  fail_on(ErrorCode::too_long, "truncate", "{} has {} tokens, and the model takes {}; split it, or cut it with {}",
          name, length + fixed, max_length_, option_name("truncate"));
}

EmbeddingInput EmbeddingInputs::of_text(std::string_view text, std::string_view name) const {
  const std::vector<Token> own = plain_tokens(prompt_ + std::string(text));
  EmbeddingInput input{{}, pooling_};
  append(input.tokens, tokenizer_.prefix());
  append(input.tokens,
         std::span(own).first(fitting(own.size(), input.tokens.size() + tokenizer_.suffix().size(), name)));
  append(input.tokens, tokenizer_.suffix());
  input.pooling.first_pooled = std::min(pooling_.first_pooled, input.tokens.size() - 1);
  return input;
}

EmbeddingInput EmbeddingInputs::of_tokens(std::vector<Token> tokens, std::string_view name) const {
  tokens.resize(fitting(tokens.size(), 0, name));
  EmbeddingInput input{std::move(tokens), pooling_};
  input.pooling.first_pooled = 0;
  return input;
}

EmbeddingInput EmbeddingInputs::of_pair(std::string_view query, std::string_view document,
                                        std::string_view name) const {
  if (!loaded_.model().spec().is_bidirectional) return of_decoder_pair(query, document, name);
  const PairFraming& framing = tokenizer_.pair_framing();
  const std::vector<Token> first = plain_tokens(prompt_ + std::string(query));
  const std::vector<Token> second = plain_tokens(std::string(document));
  const size_t special = tokenizer_.prefix().size() + framing.separator.size() + tokenizer_.suffix().size();
  const size_t room = fitting(first.size() + second.size(), special, name);
  // The longer text is cut first. If both are cut, each gets half, and the longer one any odd token.
  const bool is_first_longer = first.size() > second.size();
  const size_t of_shorter = std::min({first.size(), second.size(), room / 2});
  const size_t of_first = is_first_longer ? room - of_shorter : of_shorter;

  EmbeddingInput input{{}, pooling_};
  append(input.tokens, tokenizer_.prefix());
  append(input.tokens, std::span(first).first(of_first));
  if (framing.second_type_from) input.pooling.second_type_from = input.tokens.size() + *framing.second_type_from;
  append(input.tokens, framing.separator);
  append(input.tokens, std::span(second).first(room - of_first));
  append(input.tokens, tokenizer_.suffix());
  return input;
}

EmbeddingInput EmbeddingInputs::of_decoder_pair(std::string_view query, std::string_view document,
                                                std::string_view name) const {
  const auto& [before, between, after] = frame_;
  const size_t document_at = before.size() + query.size() + between.size();
  const TextRange typed[] = {{before.size(), before.size() + query.size()},
                             {document_at, document_at + document.size()}};
  EmbeddingInput input{tokenizer_.encode(fmt::format("{}{}{}{}{}", before, query, between, document, after), typed),
                       pooling_};
  // The answer follows the frame's end, so a cut comes before that.
  const size_t ending = std::min(tokenizer_.encode(after).size(), input.tokens.size());
  const size_t kept = fitting(input.tokens.size() - ending, ending, name);
  input.tokens.erase(input.tokens.begin() + static_cast<ptrdiff_t>(kept),
                     input.tokens.end() - static_cast<ptrdiff_t>(ending));
  return input;
}

}  // namespace lowbit
