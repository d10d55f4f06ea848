#include "io/mmproj_name.h"

#include <algorithm>
#include <utility>

#include "base/names.h"

namespace lowbit {
namespace {

/// Of the file's name, without its folder. "Q8_0" gives two.
std::set<std::string> lowered_words(std::string_view path) {
  const std::string name = lower_case(path.substr(path.rfind('/') + 1));
  std::set<std::string> words;
  for (size_t start = 0; start < name.size();) {
    const size_t end = std::min(name.find_first_of("-_. ", start), name.size());
    if (end != start) words.insert(name.substr(start, end - start));
    start = end + 1;
  }
  return words;
}

}  // namespace

std::optional<std::string> choose_mmproj(const std::set<std::string>& files, std::string_view model) {
  constexpr std::string_view kCommonWords[] = {"mmproj", "model", "f16", "fp16", "bf16", "f32", "q8", "0"};
  const std::set<std::string> own = lowered_words(model);
  std::optional<std::string> best;
  std::pair<size_t, bool> best_rank;
  for (const std::string& file : files) {
    const std::set<std::string> words = lowered_words(file);
    const auto is_shared = [&](const std::string& word) { return own.contains(word); };
    const auto fits = [&](const std::string& word) {
      return is_shared(word) || std::ranges::count(kCommonWords, word) != 0;
    };
    if (!lower_case(file).ends_with(".gguf") || !words.contains("mmproj") || !std::ranges::all_of(words, fits))
      continue;
    // The 0 of Q4_0 is no sign of Q8_0.
    const auto counts = [&](const std::string& word) { return word != "0" && is_shared(word); };
    const std::pair<size_t, bool> rank(std::ranges::count_if(words, counts), words.contains("f16"));
    if (best && rank <= best_rank) continue;
    best = file;
    best_rank = rank;
  }
  return best;
}

}  // namespace lowbit
