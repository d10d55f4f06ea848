#pragma once

#include <memory>

#include "text/jinja/arguments.h"
#include "text/jinja/syntax.h"

namespace lowbit::jinja {

/// The variables of the template, a macro call or one pass of a loop. Assignment never reaches an outer scope.
struct Scope {
  const Scope* outer = nullptr;
  Dict variables{};
  Value captured{};  ///< The output of this scope's block, for its filters.
};

/// Computes expressions.
class Evaluator {
 public:
  Value evaluate(const Expression& expression, const Scope& scope);
  void assign(const Expression& target, Value value, Scope& scope);

  /// One more level of expressions, blocks or macro calls.
  RecursionGuard descend();

 private:
  Items evaluate_all(const Expression& parent, const Scope& scope);
  Value make_dict(const Expression& expression, const Scope& scope);
  Value slice(const Expression& expression, const Scope& scope);
  Value compare(const Expression& chain, const Scope& scope);
  Value combine(const Expression& expression, const Value& first, const Scope& scope);
  Value call(const Expression& expression, const Value& subject, const Scope& scope);
  Arguments arguments(const Expression& call, const Scope& scope);

  int depth_ = 0;
};

}  // namespace lowbit::jinja
