#include "text/tokenizer/bert_normalizer.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include <utf8proc.h>

#include "text/tokenizer/unicode_tables.h"

namespace lowbit {
namespace {

/// A character's full canonical decomposition, which is never longer.
struct Decomposition {
  std::array<int32_t, 4> codes;
  ptrdiff_t count;
};

Decomposition decomposition_of(char32_t code) {
  Decomposition parts{{static_cast<int32_t>(code)}, 1};
  if (find_range(kComposed, code) != nullptr) {
    parts.count =
        utf8proc_decompose_char(parts.codes[0], parts.codes.data(), parts.codes.size(), UTF8PROC_DECOMPOSE, nullptr);
  }
  return parts;
}

/// The canonical combining class, which is 0 for a mark that is newer than the tables in `tokenizers`.
int known_combining_class(int32_t code) {
  const int value = utf8proc_get_property(code)->combining_class;
  return value != 0 && find_range(kNfcActive, static_cast<char32_t>(code)) != nullptr ? value : 0;
}

/// Runs the normalizer's stages on one character after another.
class BertStages {
 public:
  BertStages(const step::BertNormalize& options, std::string& output) : options_(options), output_(output) {}

  bool drops(char32_t code) const { return options_.clean && find_range(kControls, code) != nullptr; }

  void add(char32_t code) {
    if (drops(code)) return;
    if (options_.clean && is_white_space(code)) code = ' ';
    const bool is_spaced = options_.space_ideographs && find_range(kIdeographs, code) != nullptr;
    if (is_spaced) output_ += ' ';
    if (options_.strip_accents) {
      add_without_accents(code);
    } else {
      write(code);
    }
    if (is_spaced) output_ += ' ';
  }

  /// Writes the marks that are not accents, in canonical order.
  void flush_marks() {
    std::ranges::sort(marks_);
    for (const auto& mark : marks_) write(std::get<char32_t>(mark));
    marks_.clear();
  }

 private:
  void add_without_accents(char32_t code) {
    const Decomposition parts = decomposition_of(code);
    for (ptrdiff_t i = 0; i < parts.count; ++i) {
      const int rank = known_combining_class(parts.codes[i]);
      const auto part = static_cast<char32_t>(parts.codes[i]);
      if (rank == 0) flush_marks();
      if (find_range(kAccents, part) != nullptr) continue;
      if (rank == 0) {
        write(part);
      } else {
        marks_.emplace_back(rank, marks_.size(), part);
      }
    }
  }

  void write(char32_t code) {
    if (options_.lowercase) {
      append_lower_case(output_, code);
    } else {
      append_character(output_, code);
    }
  }

  const step::BertNormalize& options_;
  std::string& output_;
  /// The combining class, the position and the code of each mark that waits.
  std::vector<std::tuple<int, size_t, char32_t>> marks_;
};

}  // namespace

size_t append_bert_normalized(const step::BertNormalize& options, std::string_view text, size_t at,
                              std::string& output) {
  BertStages stages(options, output);
  for (const size_t first = at; at < text.size();) {
    const auto [code, size] = character_at(text, at);
    // A control between two marks is dropped before they are ordered.
    if (at != first && !stages.drops(code) && known_combining_class(decomposition_of(code).codes[0]) == 0) break;
    stages.add(code);
    at += size;
    if (!options.strip_accents) break;
  }
  stages.flush_marks();
  return at;
}

}  // namespace lowbit
