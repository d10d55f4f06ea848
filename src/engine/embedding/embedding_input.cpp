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
         reranks ? "an embedder, not a reranker; use lowbit embed" : "a reranker, not an embedder; use lowbit rerank");
  if (reranks && loaded.model().spec().family == "qwen3")
    fail("this model generates text; if it is Qwen3-Reranker, give its folder that name");
  fail("this model generates text, so lowbit run takes it; its files do not make it {}, as those of {} do",
       reranks ? "a reranker" : "an embedder",
       reranks ? "cross-encoder/ms-marco-MiniLM-L6-v2" : "sentence-transformers/all-MiniLM-L6-v2");
}

std::string prompt_named(const EmbedderSpec& spec, const std::string& name) {
  const auto is_blank = [](const auto& prompt) { return prompt.second.empty(); };
  if (!name.empty() && std::ranges::all_of(spec.prompts, is_blank))
    fail_on(ErrorCode::bad_input, "prompt_name",
            "the model's files have no prompts; if it needs one, such as E5's 'query: ', put that in the text");
  const auto found = spec.prompts.find(name.empty() ? spec.default_prompt : name);
  if (found != spec.prompts.end()) return found->second;
  // A model may have a prompt for only one side of a search.
  if (name.empty() || name == "query" || name == "document") return "";
  fail_on(ErrorCode::bad_input, "prompt_name", "the model has no prompt called '{}'; it has {}", printable(name),
          list_names(spec.prompts, [](const auto& prompt) { return printable(prompt.first); }));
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

EmbeddingInputs::Query EmbeddingInputs::read_query(std::string_view text) const {
  // A decoder has its prompt in its frame.
  std::vector<Token> tokens =
      plain_tokens((loaded_.model().spec().is_bidirectional ? prompt_ : "") + std::string(text));
  const size_t length = tokens.size();
  tokens.resize(std::min(length, max_length_));
  return {length, std::move(tokens), std::string(length <= max_length_ ? text : "")};
}

EmbeddingInput EmbeddingInputs::of_pair(const Query& query, std::string_view document, std::string_view name) const {
  if (loaded_.model().spec().is_bidirectional)
    return framed({tokenizer_.prefix(), tokenizer_.pair_framing().separator, tokenizer_.suffix()}, query, document,
                  name);
  // A decoder's pair is one text, in which a token may span two parts.
  const auto& [before, between, after] = frame_;
  if (query.length <= max_length_) {
    const size_t document_at = before.size() + query.text.size() + between.size();
    const TextRange typed[] = {{before.size(), before.size() + query.text.size()},
                               {document_at, document_at + document.size()}};
    std::vector<Token> tokens =
        tokenizer_.encode(fmt::format("{}{}{}{}{}", before, query.text, between, document, after), typed);
    if (tokens.size() <= max_length_) return {std::move(tokens), pooling_};
  }
  return framed({tokenizer_.encode(before), tokenizer_.encode(between), tokenizer_.encode(after)}, query, document,
                name);
}

EmbeddingInput EmbeddingInputs::framed(const std::array<std::span<const Token>, 3>& frame, const Query& query,
                                       std::string_view document, std::string_view name) const {
  const std::vector<Token> second = plain_tokens(std::string(document));
  const size_t room = fitting(query.length + second.size(), frame[0].size() + frame[1].size() + frame[2].size(),
                              fmt::format("the query with {}", name));
  // The longer text is cut first. If both are cut, each gets half, and the longer one any odd token.
  const size_t of_shorter = std::min({query.length, second.size(), room / 2});
  const size_t of_query = query.length > second.size() ? room - of_shorter : of_shorter;

  EmbeddingInput input{{}, pooling_};
  append(input.tokens, frame[0]);
  append(input.tokens, std::span(query.tokens).first(of_query));
  if (const auto from = tokenizer_.pair_framing().second_type_from)
    input.pooling.second_type_from = input.tokens.size() + *from;
  append(input.tokens, frame[1]);
  append(input.tokens, std::span(second).first(room - of_query));
  append(input.tokens, frame[2]);
  return input;
}

}  // namespace lowbit
