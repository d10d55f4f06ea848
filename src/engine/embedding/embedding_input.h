#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/loaded_model.h"

namespace lowbit {

/// What to make of an embedder's or a reranker's outputs for one text.
struct PoolingRequest {
  size_t first_pooled = 0;             ///< The tokens before this position are a prompt that is left out.
  size_t second_type_from = SIZE_MAX;  ///< Where the second text of a pair starts, for a model that marks that.
  size_t dimensions = 0;               ///< How many of the vector's first numbers are kept; 0 for all.
  bool normalizes = false;
  /// For a reranker that answers with a token.
  Token yes = 0;
  std::optional<Token> no{};
};

struct EmbeddingInput {
  std::vector<Token> tokens;
  PoolingRequest pooling;
};

struct EmbeddingOptions {
  /// The name of one of the model's prompts, such as "query". When empty, its default one, if it has that.
  std::string prompt_name{};
  size_t dimensions = 0;
  /// Whether an input that is too long is cut. Otherwise it is an Error.
  bool truncates = false;
};

/// Turns texts into the inputs of an embedder or a reranker, as sentence-transformers does, except that a special token
/// which is typed in a text stays text. Errors call a text by its `name`. The model must outlive it.
class EmbeddingInputs {
 public:
  enum class Task { embed, rerank };

  /// An Error if the model is not for this task, or the options do not fit it.
  EmbeddingInputs(const LoadedModel& loaded, Task task, size_t max_length, const EmbeddingOptions& options);

  /// The numbers in each result: 1 for a reranker.
  size_t dimensions() const;

  EmbeddingInput of_text(std::string_view text, std::string_view name) const;
  /// Tokens get no prompt and no special tokens.
  EmbeddingInput of_tokens(std::vector<Token> tokens, std::string_view name) const;

  /// A query, tokenized once for all its documents.
  struct Query {
    size_t length;              ///< In tokens.
    std::vector<Token> tokens;  ///< As many of them as could fit.
    std::string text;           ///< Empty unless all do.
  };
  Query read_query(std::string_view text) const;
  /// `name` is the document's.
  EmbeddingInput of_pair(const Query& query, std::string_view document, std::string_view name) const;

 private:
  void prepare_decoder_prompt();
  std::vector<Token> plain_tokens(std::string text) const;
  /// The five parts of a pair are `frame[0]`, the query, `frame[1]`, the document and `frame[2]`.
  EmbeddingInput framed(const std::array<std::span<const Token>, 3>& frame, const Query& query,
                        std::string_view document, std::string_view name) const;
  /// How many of `length` tokens fit beside `fixed` others. An Error if that is not all, unless they may be cut.
  size_t fitting(size_t length, size_t fixed, std::string_view name) const;

  const LoadedModel& loaded_;
  const Tokenizer& tokenizer_;
  const EmbedderSpec& spec_;
  const size_t max_length_;
  const bool truncates_;
  std::string prompt_;
  PoolingRequest pooling_;
  /// For a decoder that reranks: the text before the query, between it and the document, and after that.
  std::array<std::string, 3> frame_;
};

}  // namespace lowbit
