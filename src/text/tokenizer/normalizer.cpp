#include "text/tokenizer/normalizer.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <list>
#include <utility>

#include <utf8proc.h>

#include "text/tokenizer/bert_normalizer.h"
#include "text/tokenizer/character_map.h"
#include "text/tokenizer/unicode_tables.h"

namespace lowbit {
namespace {

int combining_class(int32_t code) {
  return utf8proc_get_property(code)->combining_class;
}

bool is_nfc_active(char32_t code) {
  return code >= kNfcActive[0].first && find_range(kNfcActive, code) != nullptr;
}

std::vector<int32_t> decompose(std::string_view text) {
  std::vector<int32_t> codes;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = character_at(text, at);
    std::array<int32_t, 4> parts{};  // No canonical decomposition is longer.
    const auto count =
        utf8proc_decompose_char(static_cast<int32_t>(code), parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
    codes.insert(codes.end(), parts.begin(), parts.begin() + count);
    at += size;
  }
  return codes;
}

/// As utf8proc_NFC, which takes quadratic time to put a long run of marks in order.
std::string to_nfc(std::string_view text) {
  std::vector<int32_t> codes = decompose(text);
  const auto is_mark = [](int32_t code) { return combining_class(code) != 0; };
  for (auto marks = codes.begin(); marks != codes.end();) {
    marks = std::find_if(marks, codes.end(), is_mark);
    const auto end = std::find_if_not(marks, codes.end(), is_mark);
    std::list<int32_t> run(marks, end);  // Its sort is stable; clang rejects libstdc++ 12's std::stable_sort.
    run.sort([](int32_t left, int32_t right) { return combining_class(left) < combining_class(right); });
    marks = std::copy(run.begin(), run.end(), marks);
  }
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  codes.resize(static_cast<size_t>(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options)));
  std::string result;
  for (const int32_t code : codes) append_character(result, static_cast<char32_t>(code));
  return result;
}

/// The end of the extended grapheme cluster that starts at `at`.
size_t end_of_grapheme(std::string_view text, size_t at) {
  int32_t state = 0;
  char32_t previous = 0;
  for (const size_t first = at; at < text.size();) {
    auto [code, size] = character_at(text, at);
    if (code >= kNewExtenders[0].first && find_range(kNewExtenders, code) != nullptr) code = U'\u0301';
    if (at != first) {
      const bool is_plain = previous < 0x80 && code < 0x80 && previous != '\r';
      if (is_plain ||
          utf8proc_grapheme_break_stateful(static_cast<int32_t>(previous), static_cast<int32_t>(code), &state)) {
        break;
      }
    }
    previous = code;
    at += size;
  }
  return at;
}

}  // namespace

/// Runs one step, as replacements from left to right.
class NormalizedText::Editor {
 public:
  Editor(std::string_view input, std::vector<Edit>& edits) : input_(input), edits_(edits) {}

  std::string finish() { return std::move(output_.append(input_.substr(done_))); }

  void operator()(const step::Prepend& prepend) {
    if (!input_.empty()) replace(0, 0, prepend.text);
  }

  void operator()(const step::Replace& step) {
    for (size_t at = input_.find(step.from); at != std::string_view::npos; at = input_.find(step.from, done_)) {
      replace(at, at + step.from.size(), step.to);
    }
  }

  /// Only runs of active characters, each with the starter before it, can change. Leaving the rest alone also keeps
  /// utf8proc from acting on characters that are newer than the tables in `tokenizers`.
  void operator()(step::Nfc) {
    for (size_t at = 0; at < input_.size();) {
      const auto [code, size] = character_at(input_, at);
      const size_t end = end_of_active_run(at + size);
      const bool active = is_nfc_active(code);
      if (active || end > at + size) {
        if (!active && combining_class(static_cast<int32_t>(code)) != 0) at += size;
        replace(at, end, to_nfc(input_.substr(at, end - at)));
      }
      at = end;
    }
  }

  void operator()(const step::BertNormalize& options) {
    output_.reserve(input_.size());
    std::string normalized;
    while (done_ < input_.size()) {
      const char first = input_[done_];
      const int ascii = static_cast<uint8_t>(first) < 0x80 ? bert_normalize_ascii(options, first) : -1;
      if (ascii >= 0) {
        output_ += static_cast<char>(ascii);
        ++done_;
      } else {
        normalized.clear();
        const size_t end = append_bert_normalized(options, input_, done_, normalized);
        replace(done_, end, normalized);
      }
    }
  }

  /// As in `tokenizers`, a key replaces the whole of a grapheme cluster under 6 bytes that starts with it. In other
  /// clusters, each character is looked up alone.
  void operator()(const step::MapCharacters& map) {
    const auto apply = [&](size_t begin, size_t end) {
      const auto replacement = find_replacement(map, input_.substr(begin, end - begin));
      if (replacement) replace(begin, end, *replacement);
      return replacement.has_value();
    };
    for (size_t at = 0; at < input_.size();) {
      const size_t end = end_of_grapheme(input_, at);
      if (end - at < 6 && apply(at, end)) at = end;
      while (at < end) {
        const size_t size = character_at(input_, at).size;
        apply(at, at + size);
        at += size;
      }
    }
  }

  void operator()(const step::Strip& strip) {
    const size_t begin = strip.left ? skip_space_right(input_, 0) : 0;
    replace(0, begin, "");
    if (strip.right) replace(skip_space_left(input_, input_.size(), begin), input_.size(), "");
  }

  void operator()(const step::CollapseSpaces& collapse) {
    for (size_t at = input_.find("  "); at != std::string_view::npos; at = input_.find("  ", done_)) {
      replace(at, std::min(input_.find_first_not_of(' ', at), input_.size()), collapse.to);
    }
  }

 private:
  size_t end_of_active_run(size_t at) const {
    while (at < input_.size()) {
      const auto [code, size] = character_at(input_, at);
      if (!is_nfc_active(code)) break;
      at += size;
    }
    return at;
  }

  void replace(size_t begin, size_t end, std::string_view text) {
    output_ += input_.substr(done_, begin - done_);
    // An edit that keeps the length moves no offset.
    if (text.size() != end - begin) edits_.push_back({begin, end, output_.size(), output_.size() + text.size()});
    output_ += text;
    done_ = end;
  }

  std::string_view input_;
  std::vector<Edit>& edits_;
  std::string output_;
  size_t done_ = 0;
};

NormalizedText::NormalizedText(std::string_view original, std::span<const NormalizerStep> steps) : text_(original) {
  for (const NormalizerStep& step : steps) {
    Editor editor(text_, edits_by_step_.emplace_back());
    std::visit(editor, step);
    text_ = editor.finish();
  }
}

size_t NormalizedText::origin(size_t offset) const {
  for (size_t step = edits_by_step_.size(); step-- > 0;) {
    const std::vector<Edit>& edits = edits_by_step_[step];
    const auto next = std::ranges::upper_bound(edits, offset, {}, &Edit::after_begin);
    if (next == edits.begin()) continue;
    const Edit& edit = next[-1];
    offset = offset >= edit.after_end ? edit.before_end + (offset - edit.after_end)
                                      : std::min(edit.before_begin + (offset - edit.after_begin), edit.before_end);
  }
  return offset;
}

}  // namespace lowbit
