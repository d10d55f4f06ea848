#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/token.h"

namespace lowbit {

class Sampler;

/// The most guesses in a step. With the token before them, they fill whole blocks of most kernels.
constexpr size_t kLongestDraft = 15;

/// Follows a text, and guesses how it goes on. A wrong guess costs time and nothing else.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// Follows this text from now on.
  virtual void begin(std::span<const Token> text) = 0;
  /// The text goes on with this token, which shows whether a guess was right.
  virtual void push(Token token) = 0;

  /// For each guess that it could make now, up to `most`: the chance that it is right if those before it are.
  virtual std::vector<double> chances(size_t most) const = 0;
  /// `count` is at most what `chances` offered. The sampler is the one that will draw the real tokens.
  virtual std::vector<Token> draft(size_t count, const Sampler& sampler) = 0;

  /// The tokens that it must work through before its next guess, the last one aside. While they pile up, it learns
  /// nothing about its chances.
  virtual size_t unread() const { return 0; }
  /// Works through a batch of them, and returns how many that was.
  virtual size_t read() { return 0; }
};

/// How often some kind of guess has been right of late.
class HitRate {
 public:
  explicit HitRate(double expected) : rate_(expected) {}

  double rate() const { return rate_; }

  void record(bool was_right) {
    if (weight_ < kMemory) ++weight_;
    rate_ += ((was_right ? 1 : 0) - rate_) / weight_;
  }

 private:
  static constexpr double kMemory = 32;

  double rate_;
  double weight_ = 6;  ///< In guesses. The expectation counts as a few.
};

}  // namespace lowbit
