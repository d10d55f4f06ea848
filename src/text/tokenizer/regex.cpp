#include "text/tokenizer/regex.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <new>
#include <string>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/error.h"
#include "io/printable.h"
#include "text/tokenizer/unicode_tables.h"

namespace lowbit {
namespace {

/// PCRE2's own \s also takes U+180E.
constexpr std::string_view kWhiteSpace = R"(\t-\r\x{85}\p{Z})";

constexpr size_t kMaxRegexBytes = 4096;

/// A step is one item of the pattern tried, or one byte moved over. Real patterns take a few dozen for each byte.
constexpr size_t kStepsPerByte = 256;

/// PCRE2's own limit counts neither scanning nor the attempts at earlier positions, so we count, before each item.
struct StepMeter {
  size_t steps_left;
  size_t position = 0;

  static int charge(pcre2_callout_block* item, void* data) {
    auto& meter = *static_cast<StepMeter*>(data);
    const auto [low, high] = std::minmax(meter.position, item->current_position);
    const size_t steps = 1 + high - low;
    if (steps > meter.steps_left) return PCRE2_ERROR_MATCHLIMIT;
    meter.steps_left -= steps;
    meter.position = item->current_position;
    return 0;
  }
};

[[noreturn]] void refuse_pattern(std::string_view what) {
  fail("the tokenizer's pattern uses {}, which lowbit does not support; use another model", printable(what));
}

std::string describe(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

/// The escape that `rest` starts with.
std::string_view escape_at(std::string_view rest) {
  const bool braced = rest.starts_with("\\p{") || rest.starts_with("\\P{") || rest.starts_with("\\x{");
  return rest.substr(0, braced ? std::min(rest.find('}'), rest.size()) + 1 : 2);
}

std::string translate_escape(std::string_view escape, bool in_class) {
  if (escape == "\\s") return in_class ? std::string(kWhiteSpace) : fmt::format("[{}]", kWhiteSpace);
  if (escape == "\\S" && !in_class) return fmt::format("[^{}]", kWhiteSpace);
  const char letter = escape.back();
  const bool alphanumeric = (letter >= '0' && letter <= '9') || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
  const bool plain = escape.size() == 2 && (!alphanumeric || std::string_view("dDfnrt").find(letter) != escape.npos);
  // General categories have names of one or two letters. Scripts differ: PCRE2 adds their extensions.
  const bool category = escape.size() == 5 || escape.size() == 6;
  if (!plain && !category && !escape.starts_with("\\x{")) refuse_pattern(escape);
  return std::string(escape);
}

void check_syntax(std::string_view rest, bool in_class) {
  if (in_class) {
    if (rest.starts_with('[')) refuse_pattern("a class inside a class");
    if (rest.starts_with("&&")) refuse_pattern("&&");
    return;
  }
  for (const std::string_view syntax : {"{,", "}+", "}?", "(*"}) {
    if (rest.starts_with(syntax)) refuse_pattern(syntax);
  }
  // StepMeter cannot see how far a counted repeat got before it failed.
  if (rest.starts_with('{') && rest.find_first_not_of("0123456789", 1) > 4) refuse_pattern("a count over 999");
  const std::array groups{"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"};
  if (rest.starts_with("(?") && std::ranges::none_of(groups, [&](auto group) { return rest.starts_with(group); })) {
    refuse_pattern(rest.substr(0, 3));
  }
}

std::string translate(std::string_view pattern) {
  std::string result;
  bool in_class = false;
  while (!pattern.empty()) {
    if (pattern[0] == '\\') {
      const std::string_view escape = escape_at(pattern);
      result += translate_escape(escape, in_class);
      pattern.remove_prefix(escape.size());
      continue;
    }
    check_syntax(pattern, in_class);
    in_class = in_class ? pattern[0] != ']' : pattern[0] == '[';
    result += pattern[0];
    pattern.remove_prefix(1);
  }
  return result;
}

/// The text with an older character in place of each that PCRE2 may be too old to know. Offsets do not change.
std::string with_stand_ins(std::string_view text) {
  std::string result(text);
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = character_at(text, at);
    if (const StandIn* row = code < kStandIns[0].first ? nullptr : find_range(kStandIns, code)) {
      std::string older;
      append_character(older, row->older);
      result.replace(at, size, older);
    }
    at += size;
  }
  return result;
}

template <class T>
std::unique_ptr<T, void (*)(T*)> own(T* object, void (*release)(T*)) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, release};
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  if (pattern.size() > kMaxRegexBytes) refuse_pattern(fmt::format("more than {} bytes", kMaxRegexBytes));
  const std::string translated = translate(pattern);
  const auto context = own(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_LF);
  int error = 0;
  PCRE2_SIZE offset = 0;
  constexpr uint32_t kMetered = PCRE2_AUTO_CALLOUT | PCRE2_NO_START_OPTIMIZE;
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
                            PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | kMetered, &error, &offset, context.get()),
              pcre2_code_free);
  if (!code_) fail("the tokenizer's pattern is malformed ({}); download the model again", describe(error));
  uint32_t matches_empty = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) refuse_pattern("an alternative that matches empty text");
  // Where this fails, pcre2_match interprets the pattern.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

std::vector<TextRange> Regex::find_all(std::string_view text) const {
  const std::string subject = with_stand_ins(text);
  const auto match = own(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const auto context = own(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  StepMeter meter{kStepsPerByte * (text.size() + 1)};
  pcre2_set_callout(context.get(), StepMeter::charge, &meter);
  pcre2_set_match_limit(context.get(), UINT32_MAX);
  const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());

  std::vector<TextRange> matches;
  for (size_t at = 0; at < subject.size(); at = bounds[1]) {
    // Checking the UTF-8 again for each match would take quadratic time.
    const int status = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(subject.data()), subject.size(), at,
                                   PCRE2_NO_UTF_CHECK, match.get(), context.get());
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) fail("the tokenizer's pattern cannot split this text ({}); use another model", describe(status));
    matches.push_back({bounds[0], bounds[1]});
  }
  return matches;
}

}  // namespace lowbit
