#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "text/jinja/operators.h"
#include "text/jinja/value.h"

namespace lowbit::jinja {

struct Expression {
  /// The comments list the operands.
  enum class Type {
    constant,
    variable,
    list,         // items
    tuple,        // items
    dict,         // key, value, key, value, ...
    attribute,    // object
    item,         // object, key
    slice,        // object, start, stop, step
    call,         // function, arguments
    filter,       // subject, arguments
    test,         // subject, arguments
    captured,     // none: the output of the block that is being filtered or assigned
    negation,     // operand
    logical_not,  // operand
    logical_and,  // left, right
    logical_or,   // left, right
    binary,       // left, right
    comparison,   // two or more, with an operator between each pair
    conditional,  // condition, if true, if false
  };

  Type type = Type::constant;
  Value value{};  ///< A constant, or the name of a variable, attribute, filter or test.
  std::vector<Expression> operands{};
  std::vector<Text> keywords{};  ///< The names of the last arguments. Empty for `**dict`.
  std::vector<BinaryOperator> operators{};
  int height = 0;

  const Text& name() const { return value.text(); }
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  /// The comments list the expressions, then the blocks.
  enum class Type {
    print,          // value
    branch,         // conditions; a block for each, then perhaps one for `else`
    loop,           // target, sequence, condition; body, else
    assign,         // target, value
    assign_block,   // target, filters; body
    filter_block,   // filters; body
    scope,          // target, value, target, value, ...; body
    macro,          // name, parameter, default, parameter, default, ...; body
    break_loop,     //
    continue_loop,  //
  };

  Type type;
  int line = 0;
  std::vector<Expression> expressions{};
  std::vector<Block> blocks{};
};

using Names = std::set<std::string, std::less<>>;

struct Program {
  Block body;
  Names inputs;  ///< The variables that are read before any assignment to them, in the order of the source.
};

}  // namespace lowbit::jinja
