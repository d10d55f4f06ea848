#pragma once

#include <span>
#include <string_view>

#include "base/error.h"
#include "text/jinja/arguments.h"
#include "text/jinja/value.h"

namespace lowbit::jinja {

/// A row of the table of filters, tests, methods or global functions.
struct Builtin {
  std::string_view name;
  Value (*body)(const Value& self, Arguments& arguments);
};

/// Short, so that a row fits on a line.
using Self = const Value&;

std::span<const Builtin> scalar_filters();
std::span<const Builtin> sequence_filters();
std::span<const Builtin> tests();
std::span<const Builtin> global_functions();
/// The methods of this kind of value.
std::span<const Builtin> methods_of(const Value& value);

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name);

/// Each fails, with the name, if the filter or test is not implemented.
Value apply_filter(std::string_view name, const Value& value, Arguments arguments);
bool apply_test(std::string_view name, const Value& value, Arguments arguments);

/// What `dict(...)` and `namespace(...)` hold.
Dict dict_from(Arguments& arguments);

/// Thrown by `raise_exception`: the template is valid, but rejects its input.
class Refusal : public Error {
 public:
  using Error::Error;
};

}  // namespace lowbit::jinja
