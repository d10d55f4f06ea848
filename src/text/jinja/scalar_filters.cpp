#include <charconv>
#include <cmath>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/characters.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace lowbit::jinja {
namespace {

constexpr size_t kNumberParsingSteps = 16;

/// An indentation is a string, or a number of spaces.
Text indentation(const Value& width) {
  return width.is(Kind::string) ? width.text() : multiply(Text(" "), width.integer()).text();
}

Value or_default(Self self, Arguments& arguments) {
  const Value fallback = arguments.take("default_value", Text());
  const bool when_false = arguments.take("boolean", false).is_true();
  return self.is(Kind::undefined) || (when_false && !self.is_true()) ? fallback : self;
}

/// transformers replaces Jinja's filter with json.dumps.
Value tojson(Self self, Arguments& arguments) {
  JsonStyle style;
  style.ensure_ascii = arguments.take("ensure_ascii", false).is_true();
  if (const Value indent = arguments.take("indent", None()); !indent.is(Kind::none)) style.indent = indentation(indent);
  style.item_separator = Text(style.indent ? "," : ", ");
  style.key_separator = Text(": ");
  if (const Value separators = arguments.take("separators", None()); !separators.is(Kind::none)) {
    style.item_separator = get_item(separators, 0).text();
    style.key_separator = get_item(separators, 1).text();
  }
  style.sort_keys = arguments.take("sort_keys", false).is_true();
  return to_json(self, style);
}

Value replace_filter(Self self, Arguments& arguments) {
  const Text old = to_text(arguments.need("old"));
  const Text replacement = to_text(arguments.need("new"));
  const Value count = arguments.take("count", None());
  return replace(to_text(self), old, replacement, count.is(Kind::none) ? -1 : count.integer());
}

Value indent(Self self, Arguments& arguments) {
  const Text margin = indentation(arguments.take("width", 4));
  const bool first = arguments.take("first", false).is_true();
  const bool blank = arguments.take("blank", false).is_true();
  const Items lines = split_lines(self.text() + Text("\n"));
  TextBuilder out;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) out.append("\n");
    if (i == 0 ? first : blank || lines[i].is_true()) out.append(margin);
    out.append(lines[i].text());
  }
  return Text(std::move(out));
}

/// Unlike str.title(), the filter starts a word only after white space, a hyphen or an opening bracket.
Value title(Self self, Arguments&) {
  TextBuilder out;
  bool starts_word = true;
  for (const Value& character : characters_of(to_text(self))) {
    out.append(change_case(character.text(), starts_word ? Case::upper : Case::lower));
    const char32_t code = character_at(character.text().view(), 0).code;
    starts_word = is_space(code) || std::u32string_view(U"-({[<").find(code) != std::u32string_view::npos;
  }
  return Text(std::move(out));
}

std::optional<double> as_number(const Value& value) {
  if (value.is(Kind::undefined) || value.is_number()) return value.number();
  if (!value.is(Kind::string)) return std::nullopt;
  Budget::spend(kNumberParsingSteps + value.text().size());
  return parse_number(strip(value.text(), None(), Ends::both).view());
}

Value to_float(Self self, Arguments& arguments) {
  const Value fallback = arguments.take("default", 0.0);
  const std::optional<double> number = as_number(self);
  return number ? Value(*number) : fallback;
}

Value to_int(Self self, Arguments& arguments) {
  Value fallback = arguments.take("default", 0);
  if (self.is_integral()) return self.integer();
  if (self.is(Kind::string)) {
    const std::string_view digits = self.text().read();
    int64_t exact = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), exact);
    if (error == std::errc() && end == digits.data() + digits.size()) return exact;
  }
  const std::optional<double> number = as_number(self);
  if (!number || std::isnan(*number)) return fallback;
  if (std::abs(*number) >= 0x1p63) fail("integers beyond 64 bits are not supported");
  return static_cast<int64_t>(*number);
}

Value round_filter(Self self, Arguments& arguments) {
  const int64_t digits = arguments.take("precision", 0).integer();
  if (digits < 0 || digits > 17) fail("rounding to {} digits is not supported", digits);
  if (self.is_integral()) return self.integer();
  if (std::abs(self.number()) >= 0x1p52) return self;
  Budget::spend(kNumberParsingSteps * 4);
  return parse_number(fmt::format("{:.{}f}", self.number(), digits)).value_or(self.number());
}

Value absolute(Self self, Arguments&) {
  if (self.is_integral()) return self.integer() < 0 ? negate(self) : Value(self.integer());
  return std::abs(self.number());
}

constexpr Builtin kScalarFilters[] = {
    {"string", [](Self v, Arguments&) -> Value { return to_text(v); }},
    {"tojson", tojson},
    {"trim", [](Self v, Arguments& a) -> Value { return strip(to_text(v), a.take("chars", None()), Ends::both); }},
    {"default", or_default},
    {"d", or_default},
    {"replace", replace_filter},
    {"indent", indent},
    {"lower", [](Self v, Arguments&) -> Value { return change_case(to_text(v), Case::lower); }},
    {"upper", [](Self v, Arguments&) -> Value { return change_case(to_text(v), Case::upper); }},
    {"capitalize", [](Self v, Arguments&) -> Value { return change_case(to_text(v), Case::capitalized); }},
    {"title", title},
    {"format", [](Self v, Arguments& a) -> Value { return format_percent(to_text(v), a.take_positional()); }},
    {"safe", [](Self v, Arguments&) -> Value { return to_text(v).as_markup(); }},
    {"escape", [](Self v, Arguments&) -> Value { return escape_html(to_text(v)); }},
    {"e", [](Self v, Arguments&) -> Value { return escape_html(to_text(v)); }},
    {"int", to_int},
    {"float", to_float},
    {"round", round_filter},
    {"abs", absolute},
};

}  // namespace

std::span<const Builtin> scalar_filters() {
  return kScalarFilters;
}

}  // namespace lowbit::jinja
