#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "chat/calls/value_reader.h"
#include "chat/dialect.h"
#include "text/grammar/property_types.h"

namespace lowbit {

/// Turns a call's arguments into a JSON object while they are written.
class ArgumentsReader {
 public:
  /// `types` is needed for a MemberSyntax alone. Both must outlive the reader.
  ArgumentsReader(const ArgumentSyntax& syntax, const PropertyTypes* types);

  /// As ValueReader::read. Members have no closing bracket, so they end at the first text that starts no member.
  ReadState read(std::string_view& text, std::string& json, bool is_last_text);

 private:
  enum class Stage {
    name,
    padding,
    undecided,  ///< In a bare value that the schema allows to be a string or something else.
    bare_string,
    value,
    value_end,
    done,
    failed,
  };

  /// These return false if they need more text.
  bool advance(std::string_view& text, std::string& json, bool is_last_text);
  bool read_name(std::string_view& text, std::string& json);
  bool read_padding(std::string_view& text, std::string& json);
  bool decide_type(std::string_view text, std::string& json, bool is_last_text);
  bool read_bare_string(std::string_view& text, std::string& json);
  bool read_value_end(std::string_view& text);

  /// Whether the text starts with a whole value that is not a string and that the schema accepts. Nothing if more text
  /// is needed to tell.
  std::optional<bool> starts_with_other_value(std::string_view text) const;
  void begin_value(bool is_bare_string, std::string& json);

  const ArgumentSyntax& syntax_;
  const PropertyTypes* types_;
  Stage stage_;
  ValueReader value_;
  std::string name_;
  bool has_member_ = false;
  std::optional<bool> is_marked_as_string_;  ///< If the syntax states a value's type.
};

}  // namespace lowbit
