#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <span>
#include <vector>

namespace lowbit {

/// The hidden states, after the final norm, of each sequence's latest positions. A sequence's positions are
/// consecutive, and the oldest go first.
class HiddenStates {
 public:
  /// `most` is for each sequence. With 0, nothing is kept.
  explicit HiddenStates(size_t most) : most_(most) {}

  /// A position that does not follow the sequence's last one replaces all of its states.
  void add(size_t sequence, size_t position, std::span<const float> state);
  /// Drops the states from position `length` on.
  void rewind(size_t sequence, size_t length);

  /// [width], or empty if it is not kept. It is valid until the next change.
  std::span<const float> at(size_t sequence, size_t position) const;
  /// The earliest position that is kept; SIZE_MAX if there is none.
  size_t first(size_t sequence) const;
  size_t most() const { return most_; }
  size_t bytes() const;

 private:
  struct Run {
    size_t first = 0;
    std::deque<std::vector<float>> states{};

    size_t end() const { return first + states.size(); }
  };

  size_t most_;
  std::map<size_t, Run> runs_;  ///< By sequence.
};

}  // namespace lowbit
