#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "text/jinja/access.h"
#include "text/jinja/print.h"
#include "text/jinja/strings.h"

namespace lowbit::jinja {
namespace {

constexpr size_t kFloatRemainderSteps = 32;  // fmod works bit by bit through the gap in exponents.

bool both_integral(const Value& left, const Value& right) {
  return left.is_integral() && right.is_integral();
}

void check_overflow(bool overflowed) {
  if (overflowed) fail("integers beyond 64 bits are not supported");
}

double divisor(const Value& value) {
  if (value.number() == 0) fail("division by zero");
  return value.number();
}

Value repeat(const Value& sequence, int64_t count) {
  if (sequence.is(Kind::string)) {
    TextBuilder out;
    for (int64_t i = 0; i < count; ++i) out.append(sequence.text());
    return Text(std::move(out));
  }
  const List& list = sequence.list();
  Items items;
  for (int64_t i = 0; i < count && !list.items.empty(); ++i) {
    items.insert(items.end(), list.items.begin(), list.items.end());
  }
  return List{std::move(items), list.type};
}

Value divide(const Value& left, const Value& right) {
  return left.number() / divisor(right);
}

Value floor_divide(const Value& left, const Value& right) {
  const double by = divisor(right);
  if (!both_integral(left, right)) return std::round((left.number() - modulo(left, right).number()) / by);
  if (right.integer() == -1) return negate(left);
  const bool rounded_up = left.integer() % right.integer() != 0 && (left.integer() < 0) != (right.integer() < 0);
  return left.integer() / right.integer() - (rounded_up ? 1 : 0);
}

Value power(const Value& left, const Value& right) {
  if (!both_integral(left, right) || right.integer() < 0) return std::pow(left.number(), right.number());
  Value product = 1;
  for (int64_t i = 0; i < right.integer(); ++i) {
    Budget::spend();
    product = multiply(product, left);
  }
  return product;
}

bool less_or_equal(const Value& left, const Value& right) {
  return less(left, right) || equal(left, right);
}

using Operand = const Value&;

constexpr std::pair<std::string_view, BinaryOperator> kOperators[] = {
    {"+", add},
    {"-", subtract},
    {"*", multiply},
    {"/", divide},
    {"//", floor_divide},
    {"%", modulo},
    {"**", power},
    {"~", [](Operand a, Operand b) -> Value { return to_text(a) + to_text(b); }},
    {"==", [](Operand a, Operand b) -> Value { return equal(a, b); }},
    {"!=", [](Operand a, Operand b) -> Value { return !equal(a, b); }},
    {"<", [](Operand a, Operand b) -> Value { return less(a, b); }},
    {">", [](Operand a, Operand b) -> Value { return less(b, a); }},
    {"<=", [](Operand a, Operand b) -> Value { return less_or_equal(a, b); }},
    {">=", [](Operand a, Operand b) -> Value { return less_or_equal(b, a); }},
    {"in", [](Operand a, Operand b) -> Value { return contains(b, a); }},
    {"not in", [](Operand a, Operand b) -> Value { return !contains(b, a); }},
};

}  // namespace

BinaryOperator binary_operator(std::string_view symbol) {
  for (const auto& [name, apply] : kOperators) {
    if (name == symbol) return apply;
  }
  fail("the operator '{}' is not supported", symbol);
}

Value add(const Value& left, const Value& right) {
  if (left.is(Kind::string)) {
    if (!left.text().is_markup() && !right.text().is_markup()) return left.text() + right.text();
    return (escape_html(left.text()) + escape_html(right.text())).as_markup();
  }
  if (left.is(Kind::list)) {
    const List& first = left.list();
    const List& second = right.list();
    if (!first.is_indexable()) left.reject("a list");
    if (first.type != second.type) right.reject("a sequence of the same type");
    Items items;
    items.reserve(first.items.size() + second.items.size());
    items.insert(items.end(), first.items.begin(), first.items.end());
    items.insert(items.end(), second.items.begin(), second.items.end());
    return List{std::move(items), first.type};
  }
  if (!left.is_number()) left.reject("a string, a list or a number");
  if (!both_integral(left, right)) return left.number() + right.number();
  int64_t sum = 0;
  check_overflow(__builtin_add_overflow(left.integer(), right.integer(), &sum));
  return sum;
}

Value subtract(const Value& left, const Value& right) {
  if (!both_integral(left, right)) return left.number() - right.number();
  int64_t difference = 0;
  check_overflow(__builtin_sub_overflow(left.integer(), right.integer(), &difference));
  return difference;
}

Value multiply(const Value& left, const Value& right) {
  if (!left.is_number()) return repeat(left, right.integer());
  if (!right.is_number()) return repeat(right, left.integer());
  if (!both_integral(left, right)) return left.number() * right.number();
  int64_t product = 0;
  check_overflow(__builtin_mul_overflow(left.integer(), right.integer(), &product));
  return product;
}

Value modulo(const Value& left, const Value& right) {
  if (left.is(Kind::string)) {
    const bool several = right.is(Kind::list) && right.list().type == List::Type::tuple;
    return format_percent(left.text(), several ? right.list().items : Items{right});
  }
  const double by = divisor(right);
  if (!both_integral(left, right)) {
    Budget::spend(kFloatRemainderSteps);
    const double rest = std::fmod(left.number(), by);
    if (rest == 0) return std::copysign(0.0, by);
    return (rest < 0) != (by < 0) ? rest + by : rest;
  }
  const int64_t rest = right.integer() == -1 ? 0 : left.integer() % right.integer();
  return rest != 0 && (rest < 0) != (by < 0) ? rest + right.integer() : rest;
}

Value negate(const Value& value) {
  return value.is_integral() ? subtract(0, value) : Value(-value.number());
}

bool less(const Value& left, const Value& right) {
  Budget::spend();
  if (left.is(Kind::string)) return left.text().read() < right.text().view();
  if (!left.is(Kind::list)) {
    return both_integral(left, right) ? left.integer() < right.integer() : left.number() < right.number();
  }
  const Items& first = left.list().items;
  const Items& second = right.list().items;
  const auto [a, b] = std::mismatch(first.begin(), first.end(), second.begin(), second.end(), equal);
  return b != second.end() && (a == first.end() || less(*a, *b));
}

bool contains(const Value& container, const Value& item) {
  if (container.is(Kind::string)) {
    return find_bytes(container.text().read(), item.text().read()) != std::string_view::npos;
  }
  if (container.is(Kind::dict)) return container.dict().find(item) != nullptr;
  const Items items = iterate(container);
  return std::any_of(items.begin(), items.end(), [&](const Value& other) { return equal(item, other); });
}

void sort_by_key(Dict::Entries& entries, bool descending) {
  // A merge sort of our own: the standard ones may run out of bounds when keys have no order, as with NaN.
  if (entries.size() < 2) return;
  const auto middle = entries.begin() + static_cast<ptrdiff_t>(entries.size() / 2);
  Dict::Entries low(entries.begin(), middle);
  Dict::Entries high(middle, entries.end());
  sort_by_key(low, descending);
  sort_by_key(high, descending);
  std::merge(low.begin(), low.end(), high.begin(), high.end(), entries.begin(), [&](const auto& a, const auto& b) {
    return descending ? less(b.first, a.first) : less(a.first, b.first);
  });
}

}  // namespace lowbit::jinja
