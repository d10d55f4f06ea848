#include "lab/eval/retrieval.h"

#include <algorithm>
#include <array>
#include <random>
#include <string>

#include "base/error.h"
#include "engine/shared_length.h"
#include "text/tokenizer.h"

namespace lowbit {
namespace {

constexpr std::string_view kKeyNames[] = {"tiger",   "falcon", "rabbit", "spider",
                                          "dolphin", "camel",  "turtle", "monkey"};

/// A sentence takes one phrase from each row.
constexpr std::array<std::string_view, 8> kFillerPhrases[] = {
    {"In the morning", "After the rain", "Late in autumn", "On market days", "Before sunset", "Now and then",
     "During the winter", "Around noon"},
    {"the baker", "an old sailor", "the teacher", "a tired farmer", "the doctor", "a young painter", "the miller",
     "a quiet stranger"},
    {"carried", "repaired", "looked for", "sold", "washed", "talked about", "borrowed", "forgot"},
    {"a wooden chair", "the blue boat", "a basket of apples", "the heavy ladder", "a woollen coat", "the broken clock",
     "a copper kettle", "the garden tools"},
    {"near the river.", "behind the church.", "at the harbour.", "on the hill.", "beside the bridge.", "in the square.",
     "outside the station.", "under the trees."},
};

/// How far back a key may move, in tokens, so as to come between two sentences.
constexpr size_t kSentenceReach = 40;

/// Uses the generator's raw output, since the standard distributions differ between libraries.
class TrialWriter {
 public:
  TrialWriter(const Tokenizer& tokenizer, const RetrievalOptions& options)
      : tokenizer_(tokenizer), length_(options.length), random_(options.seed) {
    if (!options.filler) return;
    given_filler_ = tokenizer.encode(*options.filler);
    if (given_filler_.size() < length_) {
      fail("the text is too short: it has {} tokens and a trial needs {}; use a longer text or a smaller -c",
           given_filler_.size(), length_);
    }
  }

  RetrievalTrial next_trial() {
    const std::vector<PassKey> keys = draw_keys();
    const std::vector<Token> text = hide(keys, next_filler(room_for_filler(keys)));
    RetrievalTrial trial;
    for (const PassKey& key : keys) {
      trial.push_back({text, key.question.scored});
      append(trial.back().tokens, key.question.tokens);
    }
    return trial;
  }

 private:
  struct PassKey {
    std::vector<Token> statement;
    Continuation question;
  };

  static void append(std::vector<Token>& tokens, std::span<const Token> more) {
    tokens.insert(tokens.end(), more.begin(), more.end());
  }

  /// Encodes a sentence with one leading space, which some tokenizers add by themselves.
  std::vector<Token> encode_sentence(const std::string& sentence) const {
    return tokenizer_.encode(tokenizer_.strips_leading_space() ? sentence : ' ' + sentence);
  }

  /// The "#" leaves no doubt that digits come next, so that the score is of recall and not of phrasing.
  PassKey write_key(std::string_view name, uint64_t number) const {
    const std::string statement =
        fmt::format("\n\nThe {0} key is #{1}. Remember it: the {0} key is #{1}.\n\n", name, number);
    const std::string question = fmt::format("\n\nWhat is the {0} key? The {0} key is #", name);
    const std::vector<Token> answered = tokenizer_.encode(question + std::to_string(number));
    return {tokenizer_.encode(statement),
            {answered, answered.size() - shared_length(answered, tokenizer_.encode(question))}};
  }

  std::vector<PassKey> draw_keys() {
    std::vector<std::string_view> names(std::begin(kKeyNames), std::end(kKeyNames));
    std::vector<PassKey> keys;
    for (size_t i = 0; i < kKeysPerTrial; ++i) {
      std::swap(names[i], names[i + random_() % (names.size() - i)]);
      keys.push_back(write_key(names[i], 10000 + random_() % 90000));
    }
    return keys;
  }

  size_t room_for_filler(std::span<const PassKey> keys) const {
    size_t needed = tokenizer_.prefix().size();
    size_t longest_question = 0;
    for (const PassKey& key : keys) {
      needed += key.statement.size();
      longest_question = std::max(longest_question, key.question.tokens.size());
    }
    needed += longest_question;
    if (needed > length_) fail("the pass keys take {} tokens and the context holds {}; raise -c", needed, length_);
    return length_ - needed;
  }

  std::vector<Token> next_filler(size_t count) {
    std::vector<Token> filler;
    while (filler.size() < count) {
      if (given_filler_.empty()) {
        append(filler, encode_sentence(draw_sentence()));
      } else {
        filler.push_back(given_filler_[given_used_++ % given_filler_.size()]);
      }
    }
    filler.resize(count);
    return filler;
  }

  std::string draw_sentence() {
    std::string sentence;
    for (const auto& phrases : kFillerPhrases) {
      if (!sentence.empty()) sentence += ' ';
      sentence += phrases[random_() % phrases.size()];
    }
    return sentence;
  }

  /// The text up to its last end of a sentence, or all of it if none is near.
  std::span<const Token> whole_sentences(std::span<const Token> text) const {
    for (size_t back = 0; back < std::min(text.size(), kSentenceReach); ++back) {
      const std::string_view piece = tokenizer_.piece(text[text.size() - 1 - back]);
      if (piece.ends_with('.') || piece.ends_with('\n')) return text.first(text.size() - back);
    }
    return text;
  }

  std::vector<Token> hide(std::span<const PassKey> keys, std::span<const Token> filler) const {
    std::vector<Token> text(tokenizer_.prefix().begin(), tokenizer_.prefix().end());
    size_t used = 0;
    for (size_t i = 0; i < keys.size(); ++i) {
      const auto place = static_cast<size_t>(key_depth(i) * static_cast<double>(filler.size()));
      const auto before = whole_sentences(filler.subspan(used, place - used));
      append(text, before);
      append(text, keys[i].statement);
      used += before.size();
    }
    append(text, whole_sentences(filler.subspan(used)));
    return text;
  }

  const Tokenizer& tokenizer_;
  size_t length_;
  std::mt19937 random_;
  std::vector<Token> given_filler_;
  size_t given_used_ = 0;
};

}  // namespace

std::vector<RetrievalTrial> make_retrieval_trials(const Tokenizer& tokenizer, const RetrievalOptions& options) {
  TrialWriter writer(tokenizer, options);
  std::vector<RetrievalTrial> trials(options.trials);
  for (RetrievalTrial& trial : trials) trial = writer.next_trial();
  return trials;
}

RetrievalScores run_retrieval(std::span<const RetrievalTrial> trials, Context& context, const JobProgress& progress) {
  RetrievalScores scores;
  for (const auto& trial : score_continuations(trials, context, progress)) {
    for (const Likelihood& key : trial) {
      scores.correct.push_back(key.greedy ? 1 : 0);
      scores.log_probability.push_back(key.log_probability);
    }
  }
  return scores;
}

}  // namespace lowbit
