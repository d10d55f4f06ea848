#include "text/jinja/builtins.h"

namespace lowbit::jinja {
namespace {

Value run(const Builtin& builtin, const Value& self, Arguments& arguments) {
  Value result = builtin.body(self, arguments);
  arguments.finish(builtin.name);
  return result;
}

}  // namespace

const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  Budget::spend();
  for (const Builtin& row : table) {
    if (row.name == name) return &row;
  }
  return nullptr;
}

Value apply_filter(std::string_view name, const Value& value, Arguments arguments) {
  const Builtin* filter = find_builtin(scalar_filters(), name);
  if (!filter) filter = find_builtin(sequence_filters(), name);
  if (!filter) fail("the filter '{}' is not supported", name);
  return run(*filter, value, arguments);
}

bool apply_test(std::string_view name, const Value& value, Arguments arguments) {
  const Builtin* test = find_builtin(tests(), name);
  if (!test) fail("the test '{}' is not supported", name);
  return run(*test, value, arguments).is_true();
}

}  // namespace lowbit::jinja
