#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/thread_pool.h"
#include "base/token.h"
#include "model/context.h"

namespace lowbit {

class Tokenizer;
struct ModelSpec;

/// A text cut into runs of tokens of one length, each scored from an empty cache.
struct Windows {
  std::vector<std::vector<Token>> windows;
  size_t text_tokens = 0;

  /// Every token but the first of each window.
  size_t scored_tokens() const { return windows.empty() ? 0 : windows.size() * (windows.front().size() - 1); }
};

/// Cuts up to `limit` consecutive windows of `length` tokens. Each starts with the tokens of an empty text, such as
/// BOS. A text too short for one window is an Error.
Windows cut_windows(const Tokenizer& tokenizer, std::string_view text, size_t length, size_t limit);

/// An Error unless the windows' tokens mean the same to another tokenizer.
void check_same_tokens(const Windows& windows, const Tokenizer& tokenizer, const Tokenizer& other);

/// An Error unless the two models have the same vocabulary size.
void check_same_vocabulary(const ModelSpec& spec, const ModelSpec& other);

/// A batch of a window's tokens, the token after each, and their logits, [inputs, vocabulary].
struct Predictions {
  size_t position;  ///< The position of the first input in its window.
  std::span<const Token> inputs;
  std::span<const Token> targets;
  std::span<const float> logits;
};

/// Runs each window from an empty KV cache, and calls `show` on each batch in order.
void predict(const Windows& windows, Context& context, const std::function<void(const Predictions&)>& show);

/// How far a model's predictions are from a reference's, as means over the scored tokens.
struct Divergence {
  double kl;  ///< KL(reference || model), in nats.
  double top1_agreement;
  double reference_perplexity;
};

struct Evaluation {
  double perplexity;
  size_t tokens;
  /// A non-cryptographic hash of the bits of every scored logit.
  uint64_t logits_hash;
  std::optional<Divergence> divergence;
};

/// Receives all scored logits in order, in batches of [rows, vocabulary].
using LogitsSink = std::function<void(std::span<const float> rows)>;

/// The result does not depend on the threads or the batch size.
Evaluation evaluate(const Windows& windows, Context& context, Context* reference = nullptr,
                    const LogitsSink& sink = {});

}  // namespace lowbit
