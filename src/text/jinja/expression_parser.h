#pragma once

#include "text/jinja/cursor.h"
#include "text/jinja/syntax.h"

namespace lowbit::jinja {

/// Recursive descent over Jinja's expressions, from the loosest operator to the tightest.
class ExpressionParser {
 public:
  explicit ExpressionParser(Cursor& cursor) : cursor_(cursor) {}

  /// One expression, or several with commas as a tuple. `tuple_without_conditional` leaves an `if` to the caller.
  Expression tuple() { return tuple_of(&ExpressionParser::expression); }
  Expression tuple_without_conditional() { return tuple_of(&ExpressionParser::disjunction); }
  Expression expression();
  /// What can be assigned to: a name, `namespace.name`, or a tuple of those.
  Expression target() { return tuple_of(&ExpressionParser::single_target); }
  /// `name(arguments)`, as it follows a bar.
  Expression filter(Expression subject);

  /// From here on, reading the target's names no longer makes them inputs.
  void declare(const Expression& target);
  /// A block may never run, so at its end the declarations since its start are undone.
  size_t declarations() const { return declaration_order_.size(); }
  void undo_declarations(size_t kept);
  const Names& inputs() const { return inputs_; }

 private:
  using Rule = Expression (ExpressionParser::*)();

  Expression tuple_of(Rule rule);
  Expression single_target();
  Expression disjunction();
  Expression conjunction();
  Expression inversion();
  Expression comparison();
  Expression binary(std::initializer_list<std::string_view> symbols, Rule operand);
  Expression sum() { return binary({"+", "-"}, &ExpressionParser::concatenation); }
  Expression concatenation() { return binary({"~"}, &ExpressionParser::product); }
  Expression product() { return binary({"*", "/", "//", "%"}, &ExpressionParser::power); }
  Expression power() { return binary({"**"}, &ExpressionParser::filtered); }
  Expression filtered();
  Expression test(Expression subject);
  Expression unary();
  Expression postfix();
  Expression subscript(Expression object);
  void arguments(Expression& call);
  Expression primary();
  Expression named();
  Expression number();
  Expression collection(Expression::Type type, std::string_view closer);

  Cursor& cursor_;
  Names inputs_;
  Names declared_;
  std::vector<Names::iterator> declaration_order_;
};

}  // namespace lowbit::jinja
