#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace lowbit::jinja {
namespace {

template <Kind... kKinds>
Value is_one_of(Self self, Arguments&) {
  return (self.is(kKinds) || ...);
}

template <char... kSymbol>
Value compare(Self self, Arguments& arguments) {
  constexpr char kText[] = {kSymbol..., '\0'};
  return binary_operator(kText)(self, arguments.need("other"));
}

Value is_sequence(Self self, Arguments& arguments) {
  if (self.is(Kind::list)) return self.list().is_indexable();
  return is_one_of<Kind::string, Kind::dict, Kind::undefined>(self, arguments);
}

Value is_same(Self self, Arguments& arguments) {
  const Value other = arguments.need("other");
  if (self.kind() != other.kind()) return false;
  if (self.is(Kind::list)) return &self.list() == &other.list();
  if (self.is(Kind::dict)) return &self.dict() == &other.dict();
  return equal(self, other);
}

bool has_only_case(const Text& text, Case wanted, Case other) {
  return equal(text, change_case(text, wanted)) && !equal(text, change_case(text, other));
}

constexpr Builtin kTests[] = {
    {"defined", [](Self v, Arguments&) -> Value { return !v.is(Kind::undefined); }},
    {"undefined", is_one_of<Kind::undefined>},
    {"none", is_one_of<Kind::none>},
    {"string", is_one_of<Kind::string>},
    {"mapping", is_one_of<Kind::dict>},
    {"boolean", is_one_of<Kind::boolean>},
    {"integer", is_one_of<Kind::integer>},
    {"float", is_one_of<Kind::real>},
    {"number", is_one_of<Kind::boolean, Kind::integer, Kind::real>},
    {"iterable", is_one_of<Kind::string, Kind::list, Kind::dict, Kind::loop, Kind::undefined>},
    {"callable", is_one_of<Kind::function, Kind::loop, Kind::undefined>},
    {"sequence", is_sequence},
    {"true", [](Self v, Arguments&) -> Value { return v.is(Kind::boolean) && v.is_true(); }},
    {"false", [](Self v, Arguments&) -> Value { return v.is(Kind::boolean) && !v.is_true(); }},
    {"sameas", is_same},
    {"even", [](Self v, Arguments&) -> Value { return equal(modulo(v, 2), 0); }},
    {"odd", [](Self v, Arguments&) -> Value { return equal(modulo(v, 2), 1); }},
    {"divisibleby", [](Self v, Arguments& a) -> Value { return equal(modulo(v, a.need("num")), 0); }},
    {"lower", [](Self v, Arguments&) -> Value { return has_only_case(to_text(v), Case::lower, Case::upper); }},
    {"upper", [](Self v, Arguments&) -> Value { return has_only_case(to_text(v), Case::upper, Case::lower); }},
    {"in", [](Self v, Arguments& a) -> Value { return contains(a.need("seq"), v); }},
    {"==", compare<'=', '='>},
    {"eq", compare<'=', '='>},
    {"equalto", compare<'=', '='>},
    {"!=", compare<'!', '='>},
    {"ne", compare<'!', '='>},
    {"<", compare<'<'>},
    {"lt", compare<'<'>},
    {"lessthan", compare<'<'>},
    {"<=", compare<'<', '='>},
    {"le", compare<'<', '='>},
    {">", compare<'>'>},
    {"gt", compare<'>'>},
    {"greaterthan", compare<'>'>},
    {">=", compare<'>', '='>},
    {"ge", compare<'>', '='>},
};

}  // namespace

std::span<const Builtin> tests() {
  return kTests;
}

}  // namespace lowbit::jinja
