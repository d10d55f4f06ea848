#pragma once

#include <deque>
#include <string_view>

#include "engine/sequence.h"
#include "engine/speculation/drafter.h"

namespace lowbit {

class Tokenizer;

/// An Error that names the draft model, unless every token means the same to both. Padding may differ.
void check_draft_vocabulary(const Tokenizer& tokenizer, const Tokenizer& draft, std::string_view draft_name);

/// Guesses what a smaller model would write. It computes nothing until it is asked to read or to draft.
class ModelDrafter : public Drafter {
 public:
  /// The context is the draft model's, and must outlive this.
  explicit ModelDrafter(Context& context) : sequence_(context) {}

  void begin(std::span<const Token> text) override;
  void push(Token token) override;
  std::vector<double> chances(size_t most) const override;
  std::vector<Token> draft(size_t count, const Sampler& sampler) override;
  size_t unread() const override { return text_.size() - 1 - read_; }
  size_t read() override;

 private:
  Token readable(Token token) const;
  std::span<const Token> take_back_guesses();

  Sequence sequence_;
  std::vector<Token> text_;
  size_t read_ = 0;            ///< So many tokens of the sequence are known to be the text's.
  std::deque<Token> guesses_;  ///< Those that the text has yet to bear out.
  HitRate hit_rate_{0.75};
};

}  // namespace lowbit
