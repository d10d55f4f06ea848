#pragma once

#include <string_view>

#include "text/jinja/value.h"

// Python's operators. Integers have 64 bits, and overflow is an error.
namespace lowbit::jinja {

using BinaryOperator = Value (*)(const Value& left, const Value& right);

/// The operator written as `symbol`, such as "//" or "not in".
BinaryOperator binary_operator(std::string_view symbol);

Value add(const Value& left, const Value& right);
Value subtract(const Value& left, const Value& right);
Value multiply(const Value& left, const Value& right);
Value modulo(const Value& left, const Value& right);
Value negate(const Value& value);
bool less(const Value& left, const Value& right);
bool contains(const Value& container, const Value& item);

/// A stable sort, in either direction.
void sort_by_key(Dict::Entries& entries, bool descending = false);

}  // namespace lowbit::jinja
