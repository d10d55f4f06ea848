#include <algorithm>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/characters.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

// Methods that change a list or a dict are absent, as they are from the sandbox that transformers renders in.
namespace lowbit::jinja {
namespace {

template <Ends kEnds>
Value strip_method(Self self, Arguments& arguments) {
  return strip(self.text(), arguments.take("chars", None()), kEnds);
}

template <Case kCase>
Value case_method(Self self, Arguments&) {
  return change_case(self.text(), kCase);
}

template <Ends kEnd>
bool has_at_end(const Text& text, const Text& affix) {
  return kEnd == Ends::left ? text.view().starts_with(affix.read()) : text.view().ends_with(affix.read());
}

template <Ends kEnd>
Value has_affix(Self self, Arguments& arguments) {
  const Value affix = arguments.need("affix");
  const bool several = affix.is(Kind::list) && affix.list().type == List::Type::tuple;
  const Items choices = several ? affix.list().items : Items{affix};
  return std::any_of(choices.begin(), choices.end(),
                     [&](Self one) { return has_at_end<kEnd>(self.text(), one.text()); });
}

template <Ends kEnd>
Value remove_affix(Self self, Arguments& arguments) {
  const Text& text = self.text();
  const Text affix = arguments.need("affix").text();
  if (!has_at_end<kEnd>(text, affix)) return text;
  return kEnd == Ends::left ? text.slice(affix.size(), text.size()) : text.slice(0, text.size() - affix.size());
}

Value split_method(Self self, Arguments& arguments) {
  const Value separator = arguments.take("sep", None());
  return List{split(self.text(), separator, arguments.take("maxsplit", -1).integer())};
}

/// Reverses a string, and leaves None as it is.
Value mirrored(const Value& string) {
  return string.is(Kind::none) ? string : get_slice(string, None(), None(), -1);
}

Value rsplit(Self self, Arguments& arguments) {
  const Value separator = mirrored(arguments.take("sep", None()));
  Items parts = split(mirrored(self).text(), separator, arguments.take("maxsplit", -1).integer());
  std::reverse(parts.begin(), parts.end());
  std::transform(parts.begin(), parts.end(), parts.begin(), mirrored);
  return List{std::move(parts)};
}

Value replace_method(Self self, Arguments& arguments) {
  const Text old = arguments.need("old").text();
  const Text replacement = arguments.need("new").text();
  return replace(self.text(), old, replacement, arguments.take("count", -1).integer());
}

Value find(Self self, Arguments& arguments) {
  const std::string_view bytes = self.text().read();
  const size_t offset = find_bytes(bytes, arguments.need("sub").text().read());
  return offset == std::string_view::npos ? Value(-1) : Value(count_characters(bytes.substr(0, offset)));
}

Value rfind(Self self, Arguments& arguments) {
  const Value needle = arguments.need("sub").text();
  const Items parts = split(mirrored(self).text(), mirrored(needle), 1);
  return parts.size() == 1 ? Value(-1) : Value(length(parts.back()));
}

Value count_in_list(Self self, Arguments& arguments) {
  const Items& items = self.list().items;
  const Value wanted = arguments.need("value");
  return static_cast<size_t>(std::count_if(items.begin(), items.end(), [&](Self item) { return equal(item, wanted); }));
}

Value index_in_list(Self self, Arguments& arguments) {
  const Items& items = self.list().items;
  const Value wanted = arguments.need("value");
  for (size_t i = 0; i < items.size(); ++i) {
    if (equal(items[i], wanted)) return i;
  }
  fail("'index' did not find its value in the list");
}

Value get(Self self, Arguments& arguments) {
  const Value* entry = self.dict().find(arguments.need("key"));
  const Value fallback = arguments.take("default", None());
  return entry ? *entry : fallback;
}

Value values(Self self, Arguments&) {
  Items items;
  for (const auto& entry : self.dict().entries()) items.push_back(entry.second);
  return List{std::move(items), List::Type::dict_view};
}

Value cycle(Self self, Arguments& arguments) {
  const Items choices = arguments.take_positional();
  if (choices.empty()) fail("'cycle' needs something to cycle through");
  return choices[self.loop().index % choices.size()];
}

constexpr Builtin kStringMethods[] = {
    {"strip", strip_method<Ends::both>},
    {"lstrip", strip_method<Ends::left>},
    {"rstrip", strip_method<Ends::right>},
    {"startswith", has_affix<Ends::left>},
    {"endswith", has_affix<Ends::right>},
    {"removeprefix", remove_affix<Ends::left>},
    {"removesuffix", remove_affix<Ends::right>},
    {"split", split_method},
    {"rsplit", rsplit},
    {"splitlines", [](Self v, Arguments&) -> Value { return List{split_lines(v.text())}; }},
    {"join", [](Self v, Arguments& a) -> Value { return join(iterate(a.need("iterable")), v.text()); }},
    {"replace", replace_method},
    {"format", [](Self v, Arguments& a) -> Value { return format_braces(v.text(), a); }},
    {"find", find},
    {"rfind", rfind},
    {"count", [](Self v, Arguments& a) -> Value { return split(v.text(), a.need("sub").text(), -1).size() - 1; }},
    {"lower", case_method<Case::lower>},
    {"upper", case_method<Case::upper>},
    {"capitalize", case_method<Case::capitalized>},
    {"title", case_method<Case::title>},
};

constexpr Builtin kListMethods[] = {{"count", count_in_list}, {"index", index_in_list}};

constexpr Builtin kDictMethods[] = {
    {"get", get},
    {"items", [](Self v, Arguments&) -> Value { return List{pairs_of(v.dict()), List::Type::dict_view}; }},
    {"keys", [](Self v, Arguments&) -> Value { return List{iterate(v), List::Type::dict_view}; }},
    {"values", values},
    {"copy", [](Self v, Arguments&) { return v; }},
};

constexpr Builtin kLoopMethods[] = {{"cycle", cycle}};

}  // namespace

std::span<const Builtin> methods_of(const Value& value) {
  if (value.is(Kind::string)) return kStringMethods;
  if (value.is(Kind::dict)) return kDictMethods;
  if (value.is(Kind::loop)) return kLoopMethods;
  if (value.is(Kind::list) && value.list().is_indexable()) return kListMethods;
  return {};
}

}  // namespace lowbit::jinja
