#include "chat/calls/call_writer.h"

#include <string_view>
#include <utility>

#include "chat/calls/pattern.h"

namespace lowbit {
namespace {

std::string compact_json(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

class CallWriter {
 public:
  explicit CallWriter(const CallForm& form) : form_(form), syntax_(*form.arguments) {}

  jinja::Text write(std::span<const PastCall> calls) && {
    markup(form_.marker);
    for (size_t index = 0; index < calls.size(); ++index) {
      const PastCall& call = calls[index];
      number_ = std::to_string(index);
      pattern(index == 0 ? form_.before_first() : form_.between(), call.name);
      if (!call.arguments.is_object()) {
        content(call.arguments.is_string() ? call.arguments.get<std::string>() : spaced_json(call.arguments));
      } else if (syntax_.members != nullptr) {
        members(call.arguments, *syntax_.members);
      } else {
        value(call.arguments);
      }
    }
    pattern(form_.after_last());
    return jinja::Text(std::move(text_));
  }

 private:
  void markup(std::string_view text) { text_.append(text, jinja::Author::model); }
  void content(std::string_view text) { text_.append(text, jinja::Author::user); }

  void pattern(std::string_view text, std::string_view name = {}) {
    write_pattern(text, name, number_,
                  [&](std::string_view piece, bool is_name) { is_name ? content(piece) : markup(piece); });
  }

  void members(const Json& arguments, const MemberSyntax& syntax) {
    for (auto member = arguments.begin(); member != arguments.end(); ++member) {
      if (member != arguments.begin()) pattern(syntax.separator);
      pattern(syntax.before_name);
      content(member.key());
      pattern(member->is_string() || syntax.after_name_of_other.empty() ? syntax.after_name
                                                                        : syntax.after_name_of_other);
      markup(syntax.padding);
      if (member->is_string() && !syntax.value_end.empty()) {
        content(member->get_ref<const std::string&>());
      } else if (syntax.value_end.empty() && (member->is_boolean() || member->is_null())) {
        content(member->is_null() ? "None" : *member == true ? "True" : "False");
      } else {
        value(*member);
      }
      markup(syntax.padding);
      markup(syntax.value_end);
    }
  }

  void value(const Json& json) {
    const std::string_view quote = syntax_.notation.raw_quote;
    if (quote.empty() || (json.is_primitive() && !json.is_string())) return content(spaced_json(json));
    if (json.is_string()) {
      markup(quote);
      content(json.get_ref<const std::string&>());
      return markup(quote);
    }
    markup(json.is_object() ? "{" : "[");
    for (auto child = json.begin(); child != json.end(); ++child) {
      if (child != json.begin()) markup(",");
      if (json.is_object()) {
        is_word(child.key()) ? content(child.key()) : value(child.key());
        markup(":");
      }
      value(*child);
    }
    markup(json.is_object() ? "}" : "]");
  }

  const CallForm& form_;
  const ArgumentSyntax& syntax_;
  std::string number_;
  jinja::TextBuilder text_;
};

}  // namespace

std::string spaced_json(const Json& value) {
  if (!value.is_structured()) return compact_json(value);
  std::string text = value.is_object() ? "{" : "[";
  for (auto child = value.begin(); child != value.end(); ++child) {
    if (child != value.begin()) text += ", ";
    if (value.is_object()) text += compact_json(child.key()) + ": ";
    text += spaced_json(*child);
  }
  return text + (value.is_object() ? '}' : ']');
}

jinja::Text write_calls(const CallForm& form, std::span<const PastCall> calls) {
  return CallWriter(form).write(calls);
}

}  // namespace lowbit
