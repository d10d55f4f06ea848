#include "text/jinja/expression_parser.h"

#include <charconv>

#include "text/jinja/characters.h"

namespace lowbit::jinja {
namespace {

/// A chain such as `a + b + c` deepens the tree without any recursion in the parser.
constexpr int kMaxHeight = 400;

void attach(Expression& parent, Expression operand) {
  if (operand.height >= kMaxHeight) fail("an expression nests more than {} levels deep", kMaxHeight);
  parent.height = std::max(parent.height, operand.height + 1);
  parent.operands.push_back(std::move(operand));
}

template <class... Operands>
Expression node(Expression::Type type, Operands... operands) {
  Expression parent{type};
  (attach(parent, std::move(operands)), ...);
  return parent;
}

Expression named_node(Expression::Type type, Text name, Expression operand) {
  Expression parent = node(type, std::move(operand));
  parent.value = std::move(name);
  return parent;
}

Expression constant(Value value) {
  return {Expression::Type::constant, std::move(value)};
}

}  // namespace

void ExpressionParser::declare(const Expression& target) {
  if (target.type == Expression::Type::variable) {
    if (const auto [name, is_new] = declared_.emplace(target.name().view()); is_new) declaration_order_.push_back(name);
  }
  if (target.type != Expression::Type::tuple) return;
  for (const Expression& part : target.operands) declare(part);
}

void ExpressionParser::undo_declarations(size_t kept) {
  for (; declaration_order_.size() > kept; declaration_order_.pop_back()) declared_.erase(declaration_order_.back());
}

Expression ExpressionParser::tuple_of(Rule rule) {
  Expression first = (this->*rule)();
  if (!cursor_.at(",")) return first;
  Expression items = node(Expression::Type::tuple, std::move(first));
  while (cursor_.accept(",") && !cursor_.at_any({")", "}}", "%}", "in", "="})) attach(items, (this->*rule)());
  return items;
}

Expression ExpressionParser::single_target() {
  if (cursor_.accept("(")) {
    const RecursionGuard descent = cursor_.descend();
    Expression inner = target();
    cursor_.expect(")");
    return inner;
  }
  Expression variable{Expression::Type::variable, cursor_.expect_name()};
  if (!cursor_.accept(".")) return variable;
  return named_node(Expression::Type::attribute, cursor_.expect_name(), std::move(variable));
}

Expression ExpressionParser::expression() {
  const RecursionGuard descent = cursor_.descend();
  Expression result = disjunction();
  while (cursor_.accept("if")) {
    result = node(Expression::Type::conditional, disjunction(), std::move(result));
    attach(result, cursor_.accept("else") ? expression() : constant({}));
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  Expression left = conjunction();
  while (cursor_.accept("or")) left = node(Expression::Type::logical_or, std::move(left), conjunction());
  return left;
}

Expression ExpressionParser::conjunction() {
  Expression left = inversion();
  while (cursor_.accept("and")) left = node(Expression::Type::logical_and, std::move(left), inversion());
  return left;
}

Expression ExpressionParser::inversion() {
  if (!cursor_.accept("not")) return comparison();
  const RecursionGuard descent = cursor_.descend();
  return node(Expression::Type::logical_not, inversion());
}

Expression ExpressionParser::comparison() {
  const auto at_operator = [&] {
    return cursor_.at_any({"==", "!=", "<", "<=", ">", ">=", "in"}) || (cursor_.at("not") && cursor_.at("in", 1));
  };
  Expression first = sum();
  if (!at_operator()) return first;
  Expression chain = node(Expression::Type::comparison, std::move(first));
  while (at_operator()) {
    const std::string prefix = cursor_.accept("not") ? "not " : "";
    chain.operators.push_back(binary_operator(prefix + cursor_.next().text));
    attach(chain, sum());
  }
  return chain;
}

Expression ExpressionParser::binary(std::initializer_list<std::string_view> symbols, Rule operand) {
  Expression left = (this->*operand)();
  while (cursor_.at_any(symbols)) {
    const BinaryOperator apply = binary_operator(cursor_.next().text);
    left = node(Expression::Type::binary, std::move(left), (this->*operand)());
    left.operators = {apply};
  }
  return left;
}

Expression ExpressionParser::filtered() {
  Expression subject = unary();
  while (cursor_.at_any({"|", "is"})) {
    subject = cursor_.next().text == "|" ? filter(std::move(subject)) : test(std::move(subject));
  }
  return subject;
}

Expression ExpressionParser::filter(Expression subject) {
  Expression call = named_node(Expression::Type::filter, cursor_.expect_name(), std::move(subject));
  if (cursor_.accept("(")) arguments(call);
  return call;
}

Expression ExpressionParser::test(Expression subject) {
  const bool negated = cursor_.accept("not");
  Expression call = named_node(Expression::Type::test, cursor_.expect_name(), std::move(subject));
  if (cursor_.accept("(")) {
    arguments(call);
  } else if (cursor_.at(Lexeme::Type::symbol) ? cursor_.at_any({"[", "{"}) : !cursor_.at_any({"else", "or", "and"})) {
    attach(call, postfix());  // As in `n is divisibleby 3`.
  }
  if (negated) return node(Expression::Type::logical_not, std::move(call));
  return call;
}

Expression ExpressionParser::unary() {
  if (!cursor_.at_any({"-", "+"})) return postfix();
  const RecursionGuard descent = cursor_.descend();
  const bool plus = cursor_.next().text == "+";
  Expression negated = node(Expression::Type::negation, unary());
  if (plus) return node(Expression::Type::negation, std::move(negated));
  return negated;
}

Expression ExpressionParser::postfix() {
  Expression object = primary();
  while (true) {
    if (cursor_.accept("[")) {
      object = subscript(std::move(object));
    } else if (cursor_.accept("(")) {
      object = node(Expression::Type::call, std::move(object));
      arguments(object);
    } else if (!cursor_.accept(".")) {
      return object;
    } else if (cursor_.at(Lexeme::Type::integer)) {
      object = node(Expression::Type::item, std::move(object), number());
    } else {
      object = named_node(Expression::Type::attribute, cursor_.expect_name(), std::move(object));
    }
  }
}

Expression ExpressionParser::subscript(Expression object) {
  const auto bound = [&] { return cursor_.at_any({":", "]"}) ? constant(None()) : expression(); };
  Expression access =
      node(Expression::Type::item, std::move(object), cursor_.at(":") ? constant(None()) : expression());
  if (cursor_.accept(":")) {
    access.type = Expression::Type::slice;
    attach(access, bound());
    attach(access, cursor_.accept(":") ? bound() : constant(None()));
  }
  cursor_.expect("]");
  return access;
}

void ExpressionParser::arguments(Expression& call) {
  while (!cursor_.at(")")) {
    if (cursor_.at("*")) fail("unpacking arguments with '*' is not supported");
    if (cursor_.accept("**")) {
      call.keywords.emplace_back();
    } else if (cursor_.at("=", 1) || !call.keywords.empty()) {
      call.keywords.push_back(cursor_.expect_name());
      cursor_.expect("=");
    }
    attach(call, expression());
    if (!cursor_.accept(",")) break;
  }
  cursor_.expect(")");
}

Expression ExpressionParser::primary() {
  if (cursor_.at(Lexeme::Type::name)) return named();
  if (cursor_.at(Lexeme::Type::integer) || cursor_.at(Lexeme::Type::real)) return number();
  if (cursor_.at(Lexeme::Type::string)) {
    std::string adjacent;
    while (cursor_.at(Lexeme::Type::string)) adjacent += cursor_.next().text;
    return constant(Text(adjacent));
  }
  if (cursor_.accept("[")) return collection(Expression::Type::list, "]");
  if (cursor_.accept("{")) return collection(Expression::Type::dict, "}");
  if (!cursor_.accept("(")) cursor_.reject("an expression");
  Expression inner = cursor_.at(")") ? node(Expression::Type::tuple) : tuple();
  cursor_.expect(")");
  return inner;
}

Expression ExpressionParser::named() {
  const std::string& name = cursor_.next().text;
  if (name == "true" || name == "True") return constant(true);
  if (name == "false" || name == "False") return constant(false);
  if (name == "none" || name == "None") return constant(None());
  if (!declared_.contains(name)) inputs_.insert(name);
  return {Expression::Type::variable, Text(name)};
}

Expression ExpressionParser::number() {
  const Lexeme& lexeme = cursor_.next();
  const std::string& digits = lexeme.text;
  if (lexeme.type == Lexeme::Type::real) {
    if (const std::optional<double> real = parse_number(digits)) return constant(*real);
  } else if (int64_t integer = 0;
             std::from_chars(digits.data(), digits.data() + digits.size(), integer).ec == std::errc()) {
    return constant(integer);
  }
  fail("the number {} is too large", digits);
}

Expression ExpressionParser::collection(Expression::Type type, std::string_view closer) {
  Expression items = node(type);
  while (!cursor_.at(closer)) {
    attach(items, expression());
    if (type == Expression::Type::dict) {
      cursor_.expect(":");
      attach(items, expression());
    }
    if (!cursor_.accept(",")) break;
  }
  cursor_.expect(closer);
  return items;
}

}  // namespace lowbit::jinja
