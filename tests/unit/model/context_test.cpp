#include "model/context.h"

#include <algorithm>
#include <array>
#include <limits>
#include <random>
#include <vector>

#include <gmock/gmock.h>

#include "io/checkpoint.h"
#include "model/model.h"
#include "support/errors.h"
#include "unit/model/tiny_checkpoint.h"

namespace lowbit {
namespace {

using testing::HasSubstr;
using Logits = std::vector<float>;
using Rows = std::vector<Row>;

constexpr size_t kVocabulary = TinyCheckpoint::kVocabulary;
constexpr size_t kWindow = 40;
/// One chunk of f16 keys and values in every layer.
constexpr size_t kChunkBytes = TinyCheckpoint::kLayers * kChunk * TinyCheckpoint::kKvWidth * 2 * 2;

/// Positions [begin, end) of the seeded text number `text`.
Rows rows_of(size_t text, size_t begin, size_t end, size_t sequence = 0) {
  std::mt19937 random(text);
  random.discard(begin);
  Rows rows;
  for (size_t position = begin; position < end; ++position) {
    rows.push_back({sequence, position, static_cast<Token>(random() % kVocabulary), true});
  }
  return rows;
}

Logits step(Context& context, const Rows& rows) {
  const std::span<const float> logits = context.step(rows);
  return {logits.begin(), logits.end()};
}

void append_row(const Logits& from, size_t row, Logits& to) {
  const auto values = std::span(from).subspan(row * kVocabulary, kVocabulary);
  to.insert(to.end(), values.begin(), values.end());
}

class TinyModel {
 public:
  explicit TinyModel(size_t window) : model_(Checkpoint(TinyCheckpoint(window).path()), {}, pool_, reporter_) {}

  Context context(const ContextOptions& options = {}) { return {model_, pool_, options}; }

  /// The logits of the last `count` rows, from a context that has seen nothing else.
  Logits alone(const Rows& rows, size_t count, const ContextOptions& options = {}) {
    Context fresh = context(options);
    const auto logits = fresh.step(rows).last(count * kVocabulary);
    return {logits.begin(), logits.end()};
  }

 private:
  ThreadPool pool_{2};
  Reporter reporter_;
  Model model_;
};

/// With and without a window, in each format of the cache.
class AnyContext : public testing::TestWithParam<std::tuple<size_t, const char*>> {
 protected:
  TinyModel model_{std::get<0>(GetParam())};
  ContextOptions options_{.length = 300, .batch = 50, .kv = std::get<1>(GetParam())};
  Context context_ = model_.context(options_);
};

INSTANTIATE_TEST_SUITE_P(, AnyContext,
                         testing::Combine(testing::Values(size_t{0}, kWindow),
                                          testing::Values("f32", "f16", "q8_0", "hif4,hif8-scaled")));

TEST_P(AnyContext, SequencesInOneStepEqualEachAlone) {
  constexpr std::array<size_t, 3> kNames = {0, 7, 2};
  std::array<size_t, 3> lengths{};
  std::array<Logits, 3> logits;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  for (const size_t size : {1, 3, 130, 2, 64, 17, 200, 5}) {
    Rows rows;
    std::vector<size_t> texts;
    for (size_t text = 0; rows.size() < size; text = random() % 3 == 0 ? random() % 3 : text) {
      rows.push_back(rows_of(text, lengths[text], lengths[text] + 1, kNames[text])[0]);
      texts.push_back(text);
      ++lengths[text];
    }
    const Logits together = step(context_, rows);
    for (size_t row = 0; row < size; ++row) append_row(together, row, logits[texts[row]]);
  }
  for (size_t text = 0; text < 3; ++text) {
    EXPECT_EQ(context_.length(kNames[text]), lengths[text]);
    EXPECT_EQ(logits[text], model_.alone(rows_of(text, 0, lengths[text]), lengths[text], options_));
  }
}

TEST_P(AnyContext, ReturnsOnlyTheLogitsThatAreWanted) {
  Rows rows = rows_of(0, 0, 170);
  const Logits all = model_.alone(rows, rows.size(), options_);
  Logits expected;
  for (Row& row : rows) {
    row.wants_logits = row.position == 3 || row.position == 49 || row.position > 165;
    if (row.wants_logits) append_row(all, row.position, expected);
  }
  EXPECT_EQ(step(context_, rows), expected);
  EXPECT_TRUE(context_.step({}).empty());
}

TEST_P(AnyContext, GoesOnAfterAnyRewindAsIfNothingHadFollowed) {
  for (const size_t length : {200, 199, 192, 184, 129, 128, 100, 64, 63, 1, 0}) {
    context_.rewind(0, 0);
    context_.step(rows_of(0, 0, 200));
    const size_t kept = context_.rewind(0, length);
    ASSERT_LE(kept, length);
    ASSERT_EQ(context_.length(0), kept);
    context_.step(rows_of(0, kept, length));

    Rows whole = rows_of(0, 0, length);
    const Rows other = rows_of(1, length, length + 20);
    whole.insert(whole.end(), other.begin(), other.end());
    EXPECT_EQ(step(context_, other), model_.alone(whole, other.size(), options_)) << length;
  }
}

TEST_P(AnyContext, ABadRowChangesNothing) {
  context_.step(rows_of(0, 0, 100));
  const size_t bytes = context_.kv_bytes();
  const auto error_after_good_rows = [&](size_t end, Row bad) {
    Rows rows = rows_of(0, 100, end);
    rows.push_back({1, 0, 0, true});
    rows.push_back(bad);
    return error_of([&] { context_.step(rows); });
  };
  EXPECT_THAT(error_after_good_rows(250, {0, 251, 0, true}), HasSubstr("position 251"));
  EXPECT_THAT(error_after_good_rows(250, {0, 249, 0, true}), HasSubstr("position 249"));
  EXPECT_THAT(error_after_good_rows(250, {0, 250, -1, true}), HasSubstr("vocabulary"));
  EXPECT_THAT(error_after_good_rows(250, {0, 250, kVocabulary, true}), HasSubstr("vocabulary"));
  EXPECT_THAT(error_after_good_rows(300, {0, 300, 0, true}), HasSubstr("longer than the context"));

  EXPECT_EQ(context_.length(0), 100U);
  EXPECT_EQ(context_.length(1), 0U);
  EXPECT_EQ(context_.kv_bytes(), bytes);
  EXPECT_EQ(step(context_, rows_of(0, 100, 300)), model_.alone(rows_of(0, 0, 300), 200, options_));
}

TEST(Context, RewindsExactlyWithoutAWindowAndOneSequenceOnly) {
  TinyModel model(0);
  Context context = model.context();
  context.step(rows_of(0, 0, 200));
  context.step(rows_of(1, 0, 70, 1));
  EXPECT_EQ(context.rewind(0, std::numeric_limits<size_t>::max()), 200U);
  EXPECT_EQ(context.rewind(0, 5), 5U);
  EXPECT_EQ(context.rewind(9, 5), 0U);
  context.step(rows_of(2, 5, 200));
  EXPECT_EQ(step(context, rows_of(1, 70, 71, 1)), model.alone(rows_of(1, 0, 71), 1));
}

TEST(Context, TakesBackAFewTokensButNotThoseBehindAWindow) {
  TinyModel model(kWindow);
  Context context = model.context();
  for (size_t length = 0; length < 200; length += 2) {
    for (const Row& row : rows_of(0, length, length + 10)) context.step({&row, 1});
    ASSERT_EQ(context.rewind(0, length + 2), length + 2);
  }
  EXPECT_LT(context.rewind(0, 70), 70U);
}

TEST(Context, MemoryFollowsLiveTokens) {
  TinyModel model(0);
  Context context = model.context();
  EXPECT_EQ(context.max_length(), 2048U);
  EXPECT_EQ(context.kv_bytes(), 0U);
  context.step(rows_of(0, 0, kChunk));
  EXPECT_EQ(context.kv_bytes(), kChunkBytes);
  context.step(rows_of(0, kChunk, 3 * kChunk + 1));
  EXPECT_EQ(context.kv_bytes(), 4 * kChunkBytes);

  context.rewind(0, kChunk);
  context.step(rows_of(1, 0, 3 * kChunk, 1));
  EXPECT_EQ(context.kv_bytes(), 4 * kChunkBytes);
}

TEST(Context, MemoryStopsGrowingAtTheWindow) {
  TinyModel model(kWindow);
  for (const size_t batch : {size_t{1}, kChunk}) {
    Context context = model.context({.batch = batch});
    context.step(rows_of(0, 0, 1000));
    EXPECT_LE(context.kv_bytes(), 3 * kChunkBytes);
  }
}

}  // namespace
}  // namespace lowbit
