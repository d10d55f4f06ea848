#include "model/hidden_states.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "engine/generate.h"
#include "io/checkpoint.h"
#include "model/model.h"
#include "text/tokenizer.h"
#include "unit/engine/letter_tokenizer.h"

namespace lowbit {
namespace {

/// Asks for the hidden states of a prompt's last 12 tokens, and then finds nothing to draft.
class StateReadingDrafter : public Drafter {
 public:
  explicit StateReadingDrafter(double chance) : chance_(chance) {}

  size_t hidden_states_wanted() const override { return 12; }
  void begin(std::span<const Token> /*text*/) override {}
  void push(Token /*token*/) override {}
  std::vector<double> chances(size_t most) const override { return std::vector(most, chance_); }
  std::vector<Token> draft(size_t /*count*/, const Sampler& /*sampler*/) override { return {}; }

 private:
  double chance_;
};

class KeepingHiddenStates : public testing::Test {
 protected:
  static constexpr size_t kKept = 20;

  static std::vector<Token> text_of(size_t length) {
    std::vector<Token> text(length);
    for (size_t at = 0; at < length; ++at) text[at] = static_cast<Token>(at * at % TinyCheckpoint::kVocabulary);
    return text;
  }

  /// The first position with a hidden state after a prompt of 40 tokens. An earlier reply has timed the steps.
  size_t first_kept_of_a_prompt(double chance) {
    std::vector<std::unique_ptr<Drafter>> drafters;
    drafters.push_back(std::make_unique<StateReadingDrafter>(chance));
    Speculator speculator(std::move(drafters));
    Sequence earlier(context);
    generate(earlier, tokenizer, text_of(3), {.sampling = {.temperature = 0}, .max_tokens = 8}, {}, &speculator);
    Sequence sequence(context);
    generate(sequence, tokenizer, text_of(40), {.max_tokens = 1}, {}, &speculator);
    return states.first(sequence.id());
  }

  TinyCheckpoint files{0};
  Checkpoint checkpoint = with_tokenizer(files);
  Tokenizer tokenizer{checkpoint};
  ThreadPool pool{1};
  Reporter reporter;
  Model model{checkpoint, {}, pool, reporter};
  Context context{model, pool, {.batch = 16, .hidden_states = kKept}};
  const HiddenStates& states = context.hidden_states();
};

TEST_F(KeepingHiddenStates, RowsWithoutLogitsGiveTheSameStatesAndChangeNoLogit) {
  const std::vector<Token> text = text_of(14);
  Sequence whole(context);
  const std::span<const float> all = whole.append(text, Sequence::Logits::all);
  const std::vector<float> last(all.end() - TinyCheckpoint::kVocabulary, all.end());

  Sequence partial(context);
  std::vector<Row> rows;
  for (size_t at = 0; at < text.size(); ++at) {
    rows.push_back(partial.row(at, text[at], at + 1 == text.size()));
    rows.back().wants_hidden_state = at >= 5;
  }
  EXPECT_TRUE(std::ranges::equal(context.step(rows), last));
  EXPECT_EQ(states.first(partial.id()), 5);
  for (size_t at = 5; at < text.size(); ++at) {
    EXPECT_EQ(states.at(partial.id(), at).size(), model.spec().width);
    EXPECT_TRUE(std::ranges::equal(states.at(partial.id(), at), states.at(whole.id(), at)));
  }
}

TEST_F(KeepingHiddenStates, OnlyTheLatestAreKeptAndOnlyWhileTheirTokensAre) {
  Sequence sequence(context);
  sequence.append(text_of(50), Sequence::Logits::all);
  EXPECT_EQ(states.first(sequence.id()), 50 - kKept);
  EXPECT_EQ(states.first(sequence.fork()->id()), SIZE_MAX);
  sequence.truncate(40);
  EXPECT_FALSE(states.at(sequence.id(), 39).empty());
  EXPECT_TRUE(states.at(sequence.id(), 40).empty());
  sequence.append(text_of(3), Sequence::Logits::last);
  EXPECT_EQ(states.first(sequence.id()), 42);
  sequence.truncate(10);
  EXPECT_EQ(states.bytes(), 0);
}

TEST_F(KeepingHiddenStates, APromptComputesThemOnlyForADrafterThatPays) {
  EXPECT_EQ(first_kept_of_a_prompt(0.9), 40 - 12);
  EXPECT_EQ(first_kept_of_a_prompt(0), 40 - 1);
}

}  // namespace
}  // namespace lowbit
