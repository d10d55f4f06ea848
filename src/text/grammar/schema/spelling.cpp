#include "text/grammar/schema/spelling.h"

#include <cstdint>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

namespace lowbit {

Spelling::Spelling(GrammarBuilder& builder, const Notation& notation)
    : builder_(builder), takes_python_(notation.takes_python), are_names_words_(!notation.raw_quote.empty()) {
  constexpr uint32_t kMaxIndent = 20;
  const Rule line_break = builder.optional(builder.ordinary_literals({"\n", "\r\n"}));
  gap_ = builder.sequence({line_break, builder.repeat(builder.byte(ByteSet().set(' ').set('\t')), 0, kMaxIndent)});
  comma_ = builder.sequence({builder.ordinary_literal(","), gap_});
  colon_ = builder.sequence({gap_, builder.ordinary_literal(":"), gap_});

  if (!notation.raw_quote.empty()) {
    const Rule quote = builder.literal(notation.raw_quote);
    strings_.emplace_back(builder, quote, quote, strings_without(notation.raw_quote, builder.work()));
    return;
  }
  strings_.emplace_back(builder, '"');
  if (takes_python_) strings_.emplace_back(builder, '\'');
}

Spelling::Rule Spelling::word(const Json& value) {
  if (!takes_python_) return builder_.ordinary_literal(value.dump());
  return builder_.ordinary_literals({value.dump(), value.is_null() ? "None" : value == true ? "True" : "False"});
}

Spelling::Rule Spelling::constant(const Json& value) {
  if (!value.is_structured()) return constants({&value});
  std::vector<Rule> parts{builder_.ordinary_literal(value.is_object() ? "{" : "["), gap_};
  for (auto child = value.begin(); child != value.end(); ++child) {
    if (child != value.begin()) parts.push_back(comma_);
    if (value.is_object()) parts.insert(parts.end(), {name(child.key()), colon_});
    parts.insert(parts.end(), {constant(*child), gap_});
  }
  parts.push_back(builder_.ordinary_literal(value.is_object() ? "}" : "]"));
  return builder_.sequence(parts);
}

Spelling::Rule Spelling::constants(const std::vector<const Json*>& values) {
  std::vector<Rule> forms;
  std::vector<std::string_view> texts;
  std::vector<std::string> numbers;
  for (const Json* value : values) {
    if (value->is_string()) {
      texts.emplace_back(value->get_ref<const std::string&>());
    } else if (value->is_number()) {
      numbers.push_back(value->dump());
    } else {
      forms.push_back(value->is_structured() ? constant(*value) : word(*value));
    }
  }
  if (!texts.empty()) forms.push_back(one_of(texts));
  if (!numbers.empty()) forms.push_back(builder_.ordinary_literals(std::move(numbers)));
  return builder_.choice(forms);
}

Spelling::Rule Spelling::name(std::string_view text) {
  return are_names_words_ && is_word(text) ? builder_.ordinary_literal(text) : one_of({text});
}

std::vector<JsonStrings*> Spelling::strings() {
  std::vector<JsonStrings*> ways;
  ways.reserve(strings_.size());
  for (JsonStrings& spelled : strings_) ways.push_back(&spelled);
  return ways;
}

std::vector<JsonStrings*> Spelling::free_names() {
  std::vector<JsonStrings*> ways = strings();
  if (are_names_words_) ways.push_back(&words());
  return ways;
}

JsonStrings& Spelling::words() {
  if (!words_) words_.emplace(builder_, builder_.sequence({}), builder_.sequence({}), strings_made_of(kWordCharacters));
  return *words_;
}

Spelling::Rule Spelling::one_of(const std::vector<std::string_view>& texts) {
  std::vector<Rule> forms;
  forms.reserve(strings_.size());
  for (JsonStrings& spelled : strings_) forms.push_back(spelled.one_of(texts));
  return builder_.choice(forms);
}

}  // namespace lowbit
