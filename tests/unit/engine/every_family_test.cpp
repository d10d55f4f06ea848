#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "engine/sequence.h"
#include "io/checkpoint.h"
#include "model/model.h"
#include "unit/model/family_folder.h"

namespace lowbit {
namespace {

/// Takes sequences through random operations on their state, and holds every row of logits against a plain run's.
class StateOfEveryFamily : public testing::TestWithParam<const char*> {
 protected:
  static constexpr size_t kLength = 256;

  size_t below(size_t end) { return random() % end; }
  Token any_token() { return static_cast<Token>(below(FamilyFolder::kVocabulary)); }

  void expect_plain(const Sequence& sequence, std::span<const float> logits) {
    Sequence fresh(plain);
    ASSERT_TRUE(std::ranges::equal(logits, fresh.append(sequence.tokens(), Sequence::Logits::last)));
    ++checked;
  }

  /// In two steps, split anywhere.
  void extend(Sequence& sequence) {
    std::vector<Token> tokens(1 + below(70));
    std::ranges::generate(tokens, [&] { return any_token(); });
    const size_t split = below(tokens.size());
    sequence.append(std::span(tokens).first(split), Sequence::Logits::none);
    if (below(2) == 0) sequence.snapshot();
    expect_plain(sequence, sequence.append(std::span(tokens).subspan(split), Sequence::Logits::last));
  }

  /// Accepts some of a draft, and rejects the rest.
  void draft(Sequence& sequence) {
    std::vector<Token> drafted(std::min<size_t>(15, sequence.room_for_draft()));
    std::ranges::generate(drafted, [&] { return any_token(); });
    std::span<const float> logits = sequence.append_with_draft(any_token(), drafted);
    for (const Token token : std::span(drafted).first(below(drafted.size() + 1)))
      logits = sequence.append_if_drafted(token);
    expect_plain(sequence, logits);
    const size_t length = sequence.size();
    sequence.drop_draft();
    EXPECT_EQ(sequence.size(), length);
  }

  std::unique_ptr<Sequence> restored_copy(Sequence& sequence) {
    std::vector<std::byte> saved;
    sequence.save([&](std::span<const std::byte> bytes) { saved.insert(saved.end(), bytes.begin(), bytes.end()); });
    auto copy = std::make_unique<Sequence>(context);
    copy->restore(sequence.tokens(), saved);
    return copy;
  }

  FamilyFolder folder{GetParam()};
  ThreadPool pool{2};
  Reporter reporter;
  Model model{Checkpoint(folder.path()), {}, pool, reporter};
  Context context{model, pool, {.length = kLength, .batch = 24}};
  Context plain{model, pool, {.length = kLength, .batch = kLength}};
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  size_t checked = 0;
};

INSTANTIATE_TEST_SUITE_P(, StateOfEveryFamily, testing::ValuesIn(kFamilySettings));

TEST_P(StateOfEveryFamily, AnySplitForkRewindRejectedDraftOrRestoreGivesThePlainLogits) {
  std::array<std::unique_ptr<Sequence>, 3> sequences;
  for (auto& sequence : sequences) sequence = std::make_unique<Sequence>(context);
  for (size_t round = 0; round < 48; ++round) {
    Sequence& sequence = *sequences[below(3)];
    if (sequence.size() + 90 > kLength || round % 4 == 3)
      sequence.truncate(below(std::min(sequence.size(), kLength - 90) + 1));
    extend(sequence);
    if (round % 4 == 0) draft(sequence);
    if (round % 4 == 1) sequences[below(3)] = sequence.fork();
    if (round % 4 == 2) sequences[below(3)] = restored_copy(sequence);
  }
  EXPECT_EQ(checked, 60U);
  sequences = {};
  EXPECT_EQ(context.kv_bytes_held(), 0U);
}

TEST(FamilySettings, CoverEveryFamily) {
  std::set<std::string_view> names;
  for (const char* settings : kFamilySettings) names.insert(FamilyFolder(settings).family());
  // An encoder keeps no state between texts.
  const auto generates = [](const Family* family) {
    return family->bind_encoder_inputs == nullptr && family->name != "embeddinggemma";
  };
  EXPECT_EQ(names.size(), static_cast<size_t>(std::ranges::count_if(all_families(), generates)));
}

}  // namespace

}  // namespace lowbit
