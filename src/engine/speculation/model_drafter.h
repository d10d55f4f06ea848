#pragma once

#include <deque>
#include <string_view>

#include "engine/sequence.h"
#include "engine/speculation/drafter.h"

namespace lowbit {

class Tokenizer;

/// An Error that names the draft model, unless both tokenizers have the same piece for every id. Padding may differ.
void check_draft_vocabulary(const Tokenizer& tokenizer, const Tokenizer& draft, std::string_view draft_name);

/// Drafts with a smaller model. It computes nothing until `prefill` or `draft` is called.
class ModelDrafter : public Drafter {
 public:
  /// The context is the draft model's, and must outlive this.
  explicit ModelDrafter(Context& context) : sequence_(context) {}

  void begin(std::span<const Token> text) override;
  void push(Token token) override;
  std::vector<double> chances(size_t most) const override;
  std::vector<Token> draft(size_t count, const Sampler& sampler) override;
  size_t backlog() const override { return text_.size() - 1 - prefilled_; }
  size_t prefill() override;

 private:
  Token to_draft_vocabulary(Token token) const;
  std::span<const Token> rewind_to_text();

  Sequence sequence_;
  std::vector<Token> text_;
  size_t prefilled_ = 0;             ///< The number of leading tokens of `sequence_` known to match `text_`.
  std::deque<Token> pending_draft_;  ///< Draft tokens that are not yet accepted or rejected.
  AcceptanceRate acceptance_rate_{0.75};
};

}  // namespace lowbit
