#include "text/jinja/parser.h"

#include "text/jinja/cursor.h"
#include "text/jinja/expression_parser.h"

namespace lowbit::jinja {
namespace {

class Parser {
 public:
  Parser(std::string_view source, int& line) : cursor_(lex(source, line), line), expressions_(cursor_) {}

  Program run() {
    Block body;
    while (!cursor_.at(Lexeme::Type::end)) body.push_back(statement());
    return {std::move(body), expressions_.inputs()};
  }

 private:
  Statement statement() {
    const Lexeme& first = cursor_.next();
    Statement result{Statement::Type::print, first.line};
    if (first.type == Lexeme::Type::data) {
      result.expressions.push_back({Expression::Type::constant, Text(first.text)});
    } else if (first.text == "{{") {
      result.expressions.push_back(expressions_.tuple());
      cursor_.expect("}}");
    } else {
      tag(result);
      cursor_.expect("%}");
    }
    return result;
  }

  /// Reads up to the last "%}" of a statement.
  void tag(Statement& result) {
    const RecursionGuard descent = cursor_.descend();
    const Text name = cursor_.expect_name();
    const std::string_view keyword = name.view();
    if (keyword == "if") return branch(result);
    if (keyword == "for") return loop(result);
    if (keyword == "set") return assignment(result);
    if (keyword == "macro") return macro(result);
    if (keyword == "filter") return filter_block(result);
    if (keyword == "with") return with(result);
    if (keyword == "generation") return generation(result);
    if (keyword == "break" || keyword == "continue") {
      if (!in_loop_) fail("'{}' is outside a loop", keyword);
      result.type = keyword == "break" ? Statement::Type::break_loop : Statement::Type::continue_loop;
      return;
    }
    if (keyword.starts_with("end") || keyword == "else" || keyword == "elif") fail("unexpected '{}'", keyword);
    fail("the tag '{}' is not supported", keyword);
  }

  /// Ends the open tag, adds a block, and returns which of `enders` follows it.
  std::string_view block(Statement& parent, std::initializer_list<std::string_view> enders, bool in_loop) {
    cursor_.accept(":");
    cursor_.expect("%}");
    const bool was_in_loop = std::exchange(in_loop_, in_loop);
    const size_t declarations = expressions_.declarations();
    Block body;
    while (!cursor_.at("{%") || !cursor_.at_any(enders, 1)) {
      if (cursor_.at(Lexeme::Type::end)) cursor_.reject(fmt::format("'{}'", *enders.begin()));
      body.push_back(statement());
    }
    in_loop_ = was_in_loop;
    expressions_.undo_declarations(declarations);
    parent.blocks.push_back(std::move(body));
    cursor_.next();
    return cursor_.next().text;
  }

  void branch(Statement& result) {
    result.type = Statement::Type::branch;
    std::string_view ender = "elif";
    while (ender == "elif") {
      result.expressions.push_back(expressions_.tuple_without_conditional());
      ender = block(result, {"endif", "elif", "else"}, in_loop_);
    }
    if (ender == "else") block(result, {"endif"}, in_loop_);
  }

  void loop(Statement& result) {
    result.type = Statement::Type::loop;
    result.expressions.push_back(expressions_.target());
    cursor_.expect("in");
    result.expressions.push_back(expressions_.tuple_without_conditional());
    expressions_.declare(result.expressions[0]);
    if (cursor_.accept("if")) result.expressions.push_back(expressions_.expression());
    if (cursor_.at("recursive")) fail("a 'recursive' loop is not supported");
    if (block(result, {"endfor", "else"}, true) == "else") block(result, {"endfor"}, in_loop_);
  }

  void assignment(Statement& result) {
    result.expressions.push_back(expressions_.target());
    if (cursor_.accept("=")) {
      result.type = Statement::Type::assign;
      result.expressions.push_back(expressions_.tuple());
    } else {
      result.type = Statement::Type::assign_block;
      result.expressions.push_back(filters({Expression::Type::captured}));
      block(result, {"endset"}, in_loop_);
    }
    expressions_.declare(result.expressions[0]);
  }

  void filter_block(Statement& result) {
    result.type = Statement::Type::filter_block;
    result.expressions.push_back(filters(expressions_.filter({Expression::Type::captured})));
    block(result, {"endfilter"}, in_loop_);
  }

  Expression filters(Expression subject) {
    while (cursor_.accept("|")) subject = expressions_.filter(std::move(subject));
    return subject;
  }

  void with(Statement& result) {
    result.type = Statement::Type::scope;
    while (!cursor_.at("%}")) {
      result.expressions.push_back(expressions_.target());
      cursor_.expect("=");
      result.expressions.push_back(expressions_.expression());
      if (!cursor_.accept(",")) break;
    }
    block(result, {"endwith"}, in_loop_);
  }

  /// transformers' marker for the assistant's text, which only training uses.
  void generation(Statement& result) {
    result.type = Statement::Type::scope;
    block(result, {"endgeneration"}, false);
  }

  void macro(Statement& result) {
    result.type = Statement::Type::macro;
    result.expressions.push_back(new_variable());
    const size_t declarations = expressions_.declarations();
    cursor_.expect("(");
    while (!cursor_.at(")")) {
      result.expressions.push_back(new_variable());
      result.expressions.push_back(cursor_.accept("=") ? expressions_.expression() : Expression());
      if (!cursor_.accept(",")) break;
    }
    cursor_.expect(")");
    const bool read_varargs = expressions_.inputs().contains("varargs");
    const bool read_kwargs = expressions_.inputs().contains("kwargs");
    block(result, {"endmacro"}, false);
    expressions_.undo_declarations(declarations);
    if (expressions_.inputs().contains("varargs") != read_varargs) fail("a macro's 'varargs' is not supported");
    if (expressions_.inputs().contains("kwargs") != read_kwargs) fail("a macro's 'kwargs' is not supported");
  }

  Expression new_variable() {
    Expression variable{Expression::Type::variable, cursor_.expect_name()};
    expressions_.declare(variable);
    return variable;
  }

  Cursor cursor_;
  ExpressionParser expressions_;
  bool in_loop_ = false;
};

}  // namespace

Program parse(std::string_view source, int& line) {
  return Parser(source, line).run();
}

}  // namespace lowbit::jinja
