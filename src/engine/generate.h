#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/token.h"
#include "engine/sampling/sampler.h"
#include "engine/sequence.h"
#include "engine/speculation/speculator.h"

namespace lowbit {

class Picture;
class TokenConstraint;
class Tokenizer;

/// Added to a token's logit before anything else is done with it.
struct LogitBias {
  Token token;
  float bias;
};

struct GenerationOptions {
  SamplingOptions sampling{};
  std::vector<Token> stop_tokens{};
  /// These are never sampled, whatever their bias.
  std::vector<Token> suppressed_tokens{};
  std::vector<std::string> stop_strings{};
  size_t max_tokens = kUnlimited;
  /// Whether the reply goes on from the prompt's text. Otherwise it begins a text, and loses the space that a
  /// SentencePiece vocabulary puts before a first word.
  bool continues_text = false;
  bool hides_special_tokens = false;
  /// Whether the prompt's tokens count as recent for the penalties.
  bool penalizes_prompt = true;
  std::vector<LogitBias> biases{};
  /// If not null, the reply keeps to its grammar, and ends as with a stop token where nothing more can follow.
  std::shared_ptr<const TokenConstraint> constraint{};
  /// Those whose rows the prompt has, in any order.
  std::vector<std::shared_ptr<const Picture>> pictures{};
};

/// Called when the context fills mid-reply. It may give a shorter prompt, of at most `limit` tokens, to go on from.
using ShortenPrompt = std::function<std::optional<std::vector<Token>>(size_t limit)>;

/// All are optional, and are called on the generating thread.
struct GenerationHooks {
  /// Gets the reply as it comes, in whole characters, and no part of a stop string.
  std::function<void(std::string_view text)> on_text{};
  /// Asked before and after each batch of the prompt, and each token of the reply.
  std::function<bool()> is_cancelled{};
  ShortenPrompt shorten_prompt{};
  /// May sleep, to slow generation down. Called with 0 after each batch of the prompt, and with 1 before each token of
  /// the reply goes to `on_text`. Its time counts in the Reply's.
  std::function<void(size_t reply_tokens)> pace{};
};

enum class Finish { stop_token, stop_string, max_tokens, context_full, cancelled };

std::string_view finish_name(Finish finish);

/// Tokens computed, and the time that they took.
struct Work {
  size_t tokens = 0;
  double seconds = 0;

  double tokens_per_second() const { return seconds > 0 ? static_cast<double>(tokens) / seconds : 0; }
};

struct Reply {
  std::string text;
  std::vector<Token> ids;  ///< Without the stop token.
  Finish finish = Finish::max_tokens;
  uint64_t seed = 0;
  size_t prompt_tokens = 0;
  size_t reused_tokens = 0;  ///< Those of the prompt that the cache already held.
  Work prefill;
  Work decode;  ///< Rejected drafts add to its time, and not to its tokens.
  DraftCounts drafts;
};

/// An Error unless a context can take a prompt of this length.
void check_prompt_length(size_t prompt_tokens, const Context& context);

/// Generates one reply. What the sequence held before, and any speculator, change only the time that this takes.
Reply generate(Sequence& sequence, const Tokenizer& tokenizer, std::span<const Token> prompt,
               const GenerationOptions& options, const GenerationHooks& hooks = {}, Speculator* speculator = nullptr);

}  // namespace lowbit
