#include "base/nearest_name.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "base/names.h"

namespace lowbit {
namespace {

/// In lower case and without the marks that people mix up, so that q4km is Q4_K_M and --top_k is --top-k.
std::string letters_of(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_' || c == '/'; });
  return letters;
}

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn one text into the other.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        edits[i][j] = i + j;
        continue;
      }
      const size_t replaced = edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      edits[i][j] = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, replaced});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
    }
  }
  return edits[a.size()][b.size()];
}

}  // namespace

std::string nearest_name(std::string_view typed, std::span<const std::string> choices) {
  constexpr size_t kLongestName = 200;
  if (typed.size() > kLongestName) return {};
  const std::string wanted = letters_of(typed);
  const size_t most_edits = std::min<size_t>(wanted.size() / 3, 3);
  std::string nearest;
  std::optional<std::tuple<size_t, size_t, size_t>> nearest_rank;
  for (const std::string& choice : choices) {
    const std::string letters = letters_of(choice);
    const size_t edits = edit_distance(wanted, letters);
    const bool is_shortened = wanted.size() >= 3 && letters.starts_with(wanted);
    if (edits > most_edits && !is_shortened) continue;
    // Among equals, the one that shares the longest start wins, and then the one with the same marks.
    const size_t unshared = wanted.end() - std::ranges::mismatch(wanted, letters).in1;
    const std::tuple rank(is_shortened ? std::min<size_t>(edits, 1) : edits, unshared, edit_distance(typed, choice));
    if (nearest_rank && rank >= *nearest_rank) continue;
    nearest = choice;
    nearest_rank = rank;
  }
  return nearest;
}

}  // namespace lowbit
