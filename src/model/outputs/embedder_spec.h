#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/token.h"

namespace lowbit {

/// How a text's hidden states become one vector.
enum class Pooling { mean, first, last, max };

/// y = W x + bias on the pooled vector, and then perhaps tanh. The names lack "weight" and "bias".
struct DenseSpec {
  std::string hugging_face;
  std::string gguf;
  bool has_tanh = false;
};

/// What makes a model an embedder, which gives a text a vector, or a reranker, which scores a passage for a query.
struct EmbedderSpec {
  bool reranks = false;
  Pooling pooling = Pooling::mean;
  std::vector<DenseSpec> dense{};  ///< In a reranker, the last of these gives the score.
  bool normalizes = false;         ///< Whether an embedding is scaled to a length of 1.
  bool scores_by_sigmoid = false;  ///< Otherwise a reranker's score is its logit.

  /// Set for a language model that reranks by its next token: the score's logit is that of "yes" less that of "no".
  bool asks_yes_or_no = false;
  /// The ids of those two, if the model's files give them.
  std::optional<Token> yes{};
  std::optional<Token> no{};
  /// The prompt of a decoder that reranks, with {query} and {document} in it. If empty, its chat template makes that.
  std::string rerank_template{};

  /// Texts to put before an input, by names such as "query".
  std::map<std::string, std::string, std::less<>> prompts{};
  std::string default_prompt{};  ///< One of those names, or empty.
  bool pools_prompt = true;      ///< Whether a prompt's own tokens count in the pooling.
  bool lowers_case = false;
  size_t max_tokens = SIZE_MAX;  ///< Of one input, with its special tokens.
};

}  // namespace lowbit
