#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "io/json.h"
#include "text/grammar/notation.h"
#include "text/grammar/schema/json_strings.h"

namespace lowbit {

/// The rules that a Notation decides: words, punctuation, strings, names and constants.
class Spelling {
 public:
  using Rule = GrammarBuilder::Rule;

  Spelling(GrammarBuilder& builder, const Notation& notation);

  /// For null, true or false.
  Rule word(const Json& value);
  Rule constant(const Json& value);
  /// Any one of these values.
  Rule constants(const std::vector<const Json*>& values);
  /// A property's name.
  Rule name(std::string_view text);

  /// Each way to spell a string that is a value.
  std::vector<JsonStrings*> strings();
  /// Each way to spell a name that no schema lists.
  std::vector<JsonStrings*> free_names();
  /// Strings without quotes, made of kWordCharacters.
  JsonStrings& words();

  /// The white space that may come between two tokens.
  Rule gap() const { return gap_; }
  Rule comma() const { return comma_; }
  Rule colon() const { return colon_; }

 private:
  Rule one_of(const std::vector<std::string_view>& texts);

  GrammarBuilder& builder_;
  const bool takes_python_;
  const bool are_names_words_;
  std::vector<JsonStrings> strings_;
  std::optional<JsonStrings> words_;
  Rule gap_, comma_, colon_;
};

}  // namespace lowbit
