#include "text/jinja/evaluator.h"

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"

namespace lowbit::jinja {
namespace {

constexpr int kMaxDepth = 500;

Value look_up(const Expression& variable, const Scope& innermost) {
  for (const Scope* scope = &innermost; scope; scope = scope->outer) {
    if (const Value* value = scope->variables.find(variable.value)) return *value;
  }
  return Undefined{variable.name()};
}

[[noreturn]] void reject_call(const Expression& callee, const Value& value) {
  if (value.is(Kind::undefined) && callee.type == Expression::Type::attribute) {
    fail("the method '{}' is not supported on this value", callee.name().view());
  }
  if (value.is(Kind::undefined) && callee.type == Expression::Type::variable) {
    fail("the function '{}' is not supported", callee.name().view());
  }
  value.reject("a function");
}

}  // namespace

RecursionGuard Evaluator::descend() {
  Budget::spend();
  return {depth_, kMaxDepth};
}

Value Evaluator::evaluate(const Expression& expression, const Scope& scope) {
  const RecursionGuard descent = descend();
  switch (expression.type) {
    case Expression::Type::constant:
      return expression.value;
    case Expression::Type::variable:
      return look_up(expression, scope);
    case Expression::Type::captured:
      return scope.captured;
    case Expression::Type::list:
      return List{evaluate_all(expression, scope)};
    case Expression::Type::tuple:
      return List{evaluate_all(expression, scope), List::Type::tuple};
    case Expression::Type::dict:
      return make_dict(expression, scope);
    case Expression::Type::slice:
      return slice(expression, scope);
    case Expression::Type::comparison:
      return compare(expression, scope);
    default:
      return combine(expression, evaluate(expression.operands[0], scope), scope);
  }
}

/// Finishes an expression whose first operand is known.
Value Evaluator::combine(const Expression& expression, const Value& first, const Scope& scope) {
  const auto operand = [&](size_t index) { return evaluate(expression.operands[index], scope); };
  switch (expression.type) {
    case Expression::Type::attribute:
      return get_attribute(first, expression.name());
    case Expression::Type::item:
      return get_item(first, operand(1));
    case Expression::Type::negation:
      return negate(first);
    case Expression::Type::logical_not:
      return !first.is_true();
    case Expression::Type::logical_and:
      return first.is_true() ? operand(1) : first;
    case Expression::Type::logical_or:
      return first.is_true() ? first : operand(1);
    case Expression::Type::conditional:
      return operand(first.is_true() ? 1 : 2);
    case Expression::Type::binary:
      return expression.operators[0](first, operand(1));
    default:
      return call(expression, first, scope);
  }
}

Items Evaluator::evaluate_all(const Expression& parent, const Scope& scope) {
  Items values;
  values.reserve(parent.operands.size());
  for (const Expression& operand : parent.operands) values.push_back(evaluate(operand, scope));
  return values;
}

Value Evaluator::make_dict(const Expression& expression, const Scope& scope) {
  const Items parts = evaluate_all(expression, scope);
  Dict dict;
  for (size_t i = 0; i < parts.size(); i += 2) dict.set(parts[i], parts[i + 1]);
  return dict;
}

Value Evaluator::slice(const Expression& expression, const Scope& scope) {
  const Items parts = evaluate_all(expression, scope);
  return get_slice(parts[0], parts[1], parts[2], parts[3]);
}

Value Evaluator::compare(const Expression& chain, const Scope& scope) {
  Value left = evaluate(chain.operands[0], scope);
  for (size_t i = 0; i < chain.operators.size(); ++i) {
    Value right = evaluate(chain.operands[i + 1], scope);
    if (!chain.operators[i](left, right).is_true()) return false;
    left = std::move(right);
  }
  return true;
}

Value Evaluator::call(const Expression& expression, const Value& subject, const Scope& scope) {
  Arguments given = arguments(expression, scope);
  if (expression.type == Expression::Type::filter)
    return apply_filter(expression.name().view(), subject, std::move(given));
  if (expression.type == Expression::Type::test) return apply_test(expression.name().view(), subject, std::move(given));
  if (!subject.is(Kind::function)) reject_call(expression.operands[0], subject);
  const Function& function = subject.function();
  Value result = function.body(function.self, given);
  given.finish(function.name);
  return result;
}

Arguments Evaluator::arguments(const Expression& call, const Scope& scope) {
  const size_t first_named = call.operands.size() - call.keywords.size();
  Items positional;
  Arguments::Named named;
  for (size_t i = 1; i < first_named; ++i) positional.push_back(evaluate(call.operands[i], scope));
  for (size_t i = 0; i < call.keywords.size(); ++i) {
    const Value argument = evaluate(call.operands[first_named + i], scope);
    if (call.keywords[i].empty()) {
      for (const auto& [key, value] : argument.dict().entries()) named.emplace_back(key.text(), value);
    } else {
      named.emplace_back(call.keywords[i], argument);
    }
  }
  return {std::move(positional), std::move(named)};
}

void Evaluator::assign(const Expression& target, Value value, Scope& scope) {
  if (target.type == Expression::Type::variable) return scope.variables.set(target.value, std::move(value));
  if (target.type == Expression::Type::attribute) {
    return evaluate(target.operands[0], scope).name_space().set(target.value, std::move(value));
  }
  const Items parts = iterate(value);
  if (parts.size() != target.operands.size()) {
    fail("{} values cannot be unpacked into {} names", parts.size(), target.operands.size());
  }
  for (size_t i = 0; i < parts.size(); ++i) assign(target.operands[i], parts[i], scope);
}

}  // namespace lowbit::jinja
