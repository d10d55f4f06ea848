#include "text/jinja/print.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "base/error.h"
#include "text/jinja/characters.h"
#include "text/jinja/operators.h"

namespace lowbit::jinja {
namespace {

/// fmt picks the same digits as Python, and turns to an exponent at the same sizes.
std::string number_repr(const Value& value) {
  Budget::spend(4);
  if (value.is(Kind::integer)) return std::to_string(value.integer());
  const std::string digits = fmt::format("{}", value.number());
  return digits.find_first_of(".en") == std::string_view::npos ? digits + ".0" : digits;
}

/// `escape` gives a character's escape sequence, or nothing to keep it.
template <class Escape>
void write_quoted(TextBuilder& out, const Text& text, std::string_view quote, Escape escape) {
  const std::string_view bytes = text.read();
  out.append(quote);
  size_t written = 0;
  for (size_t at = 0; at < bytes.size();) {
    const Character next = character_at(bytes, at);
    at = next.end;
    const std::string sequence = escape(next.code);
    if (sequence.empty()) continue;
    out.append(text, written, next.begin);
    out.append(sequence, text.author(next.begin));
    written = at;
  }
  out.append(text, written, bytes.size());
  out.append(quote);
}

std::string python_escape(uint32_t code, char quote) {
  if (code == '\\' || code == static_cast<uint32_t>(quote)) return {'\\', static_cast<char>(code)};
  if (is_printable(code)) return {};
  if (const size_t index = std::u32string_view(U"\n\r\t").find(code); index != std::string_view::npos)
    return {'\\', "nrt"[index]};
  if (code < 0x100) return fmt::format("\\x{:02x}", code);
  return code < 0x10000 ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
}

std::string json_escape(uint32_t code, bool ensure_ascii) {
  if (code == '\\' || code == '"') return {'\\', static_cast<char>(code)};
  if (code >= ' ' && (code < 0x7F || !ensure_ascii)) return {};
  if (const size_t index = std::u32string_view(U"\n\r\t\b\f").find(code); index != std::string_view::npos) {
    return {'\\', "nrtbf"[index]};
  }
  if (code < 0x10000) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
}

bool is_list_or_tuple(const Value& value) {
  return value.is(Kind::list) && (value.list().type == List::Type::list || value.list().type == List::Type::tuple);
}

void write_repr(TextBuilder& out, const Value& value);

void write_string_repr(TextBuilder& out, const Text& text) {
  const bool has_only_single =
      text.view().find('\'') != std::string_view::npos && text.view().find('"') == std::string_view::npos;
  const std::string_view quote = has_only_single ? "\"" : "'";
  if (text.is_markup()) out.append("Markup(");
  write_quoted(out, text, quote, [&](char32_t code) { return python_escape(code, quote[0]); });
  if (text.is_markup()) out.append(")");
}

void write_list_repr(TextBuilder& out, const List& list) {
  const bool tuple = list.type == List::Type::tuple;
  out.append(tuple ? "(" : "[");
  for (const Value& item : list.items) {
    if (&item != list.items.data()) out.append(", ");
    write_repr(out, item);
  }
  if (tuple && list.items.size() == 1) out.append(",");
  out.append(tuple ? ")" : "]");
}

void write_dict_repr(TextBuilder& out, const Dict& dict) {
  out.append("{");
  for (const auto& entry : dict.entries()) {
    if (&entry != dict.entries().data()) out.append(", ");
    write_repr(out, entry.first);
    out.append(": ");
    write_repr(out, entry.second);
  }
  out.append("}");
}

void write_repr(TextBuilder& out, const Value& value) {
  if (value.is(Kind::undefined)) return out.append("Undefined");
  if (value.is(Kind::none)) return out.append("None");
  if (value.is(Kind::boolean)) return out.append(value.is_true() ? "True" : "False");
  if (value.is_number()) return out.append(number_repr(value));
  if (value.is(Kind::string)) return write_string_repr(out, value.text());
  if (value.is(Kind::dict)) return write_dict_repr(out, value.dict());
  if (is_list_or_tuple(value)) return write_list_repr(out, value.list());
  value.reject("something printable");
}

std::string json_scalar(const Value& value) {
  if (value.is(Kind::none)) return "null";
  if (value.is(Kind::boolean)) return value.is_true() ? "true" : "false";
  if (!value.is_number()) value.reject("something that JSON can hold");
  if (std::isnan(value.number())) return "NaN";
  if (std::isinf(value.number())) return value.number() < 0 ? "-Infinity" : "Infinity";
  return number_repr(value);
}

class JsonWriter {
 public:
  JsonWriter(TextBuilder& out, const JsonStyle& style) : out_(out), style_(style) {}

  void write(const Value& value) {
    if (value.is(Kind::string)) return write_string(value.text());
    if (value.is(Kind::dict)) return write_dict(value.dict().entries());
    if (!is_list_or_tuple(value)) return out_.append(json_scalar(value));
    write_container("[", value.list().items, "]", [&](const Value& item) { write(item); });
  }

 private:
  void write_string(const Text& text) {
    write_quoted(out_, text, "\"", [&](char32_t code) { return json_escape(code, style_.ensure_ascii); });
  }

  void write_dict(Dict::Entries entries) {
    if (style_.sort_keys) sort_by_key(entries);
    write_container("{", entries, "}", [&](const auto& entry) {
      write_string(entry.first.is(Kind::string) ? entry.first.text() : Text(json_scalar(entry.first)));
      out_.append(style_.key_separator);
      write(entry.second);
    });
  }

  template <class Members, class WriteMember>
  void write_container(std::string_view open, const Members& members, std::string_view close, WriteMember member) {
    out_.append(open);
    ++level_;
    for (size_t i = 0; i < members.size(); ++i) {
      if (i > 0) out_.append(style_.item_separator);
      break_line();
      member(members[i]);
    }
    --level_;
    if (!members.empty()) break_line();
    out_.append(close);
  }

  void break_line() {
    if (!style_.indent) return;
    out_.append("\n");
    for (int i = 0; i < level_; ++i) out_.append(*style_.indent);
  }

  TextBuilder& out_;
  const JsonStyle& style_;
  int level_ = 0;
};

const Value& format_argument(const Items& values, size_t index) {
  if (index >= values.size()) fail("a format string has more fields than arguments");
  return values[index];
}

}  // namespace

Text to_text(const Value& value) {
  if (value.is(Kind::string)) return value.text();
  if (value.is(Kind::undefined)) return {};
  TextBuilder out;
  write_repr(out, value);
  return Text(std::move(out));
}

Text to_json(const Value& value, const JsonStyle& style) {
  TextBuilder out;
  JsonWriter(out, style).write(value);
  return Text(std::move(out));
}

Text format_percent(const Text& pattern, const Items& values) {
  const std::string_view bytes = pattern.read();
  TextBuilder out;
  size_t written = 0;
  size_t used = 0;
  for (size_t at = bytes.find('%'); at != std::string_view::npos; at = bytes.find('%', written)) {
    out.append(pattern, written, at);
    const std::string_view field = bytes.substr(at, 2);
    if (field == "%%") {
      out.append(pattern, at, at + 1);
    } else if (field == "%s") {
      out.append(to_text(format_argument(values, used++)));
    } else if (field == "%d") {
      out.append(to_text(format_argument(values, used++).integer()));
    } else {
      fail("the format '{}' is not supported", field);
    }
    written = at + 2;
  }
  if (used != values.size()) fail("a format string has fewer fields than arguments");
  out.append(pattern, written, bytes.size());
  return Text(std::move(out));
}

Text format_braces(const Text& pattern, Arguments& arguments) {
  const Items values = arguments.take_positional();
  Dict named;
  for (const auto& [name, value] : arguments.take_named()) named.set(name, value);
  size_t used = 0;
  const auto look_up = [&](const Text& field) -> const Value& {
    if (field.empty()) return format_argument(values, used++);
    if (const Value* value = named.find(field)) return *value;
    const std::string_view digits = field.view();
    size_t index = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), index);
    if (error != std::errc() || end != digits.data() + digits.size()) {
      fail("the format '{{{}}}' is not supported", digits);
    }
    return format_argument(values, index);
  };

  const std::string_view bytes = pattern.read();
  TextBuilder out;
  size_t written = 0;
  for (size_t at = bytes.find_first_of("{}"); at != std::string_view::npos; at = bytes.find_first_of("{}", written)) {
    const bool doubled = at + 1 < bytes.size() && bytes[at + 1] == bytes[at];
    const size_t last = doubled ? at + 1 : bytes.find('}', at);
    if (last == std::string_view::npos || last == at) fail("a format string has an unmatched brace");
    out.append(pattern, written, doubled ? last : at);
    if (!doubled) out.append(to_text(look_up(pattern.slice(at + 1, last))));
    written = last + 1;
  }
  out.append(pattern, written, bytes.size());
  return Text(std::move(out));
}

}  // namespace lowbit::jinja
