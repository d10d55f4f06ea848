#include "text/jinja/renderer.h"

#include <forward_list>

#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/evaluator.h"
#include "text/jinja/print.h"

namespace lowbit::jinja {
namespace {

/// Shared so that a macro can tell, by a weak pointer, whether the scope that defined it is still open.
using SharedScope = std::shared_ptr<Scope>;

enum class Flow { onward, break_loop, continue_loop };

SharedScope inside(const SharedScope& outer) {
  return share(Scope{outer.get()});
}

class Renderer {
 public:
  explicit Renderer(int& line) : line_(line) {}

  Text run(const Block& body, const Dict& variables) {
    const Scope globals{nullptr, global_variables()};
    TextBuilder out;
    execute(body, share(Scope{&globals, variables}), out);
    return Text(std::move(out));
  }

 private:
  Dict global_variables() {
    Dict globals;
    for (const Builtin& row : global_functions()) globals.set(Text(row.name), Function{row.name, {}, row.body});
    const auto make_namespace = [this](const Value&, Arguments& arguments) {
      return Value(&namespaces_.emplace_front(dict_from(arguments)));
    };
    globals.set(Text("namespace"), Function{"namespace", {}, make_namespace});
    return globals;
  }

  Flow execute(const Block& block, const SharedScope& scope, TextBuilder& out) {
    const RecursionGuard descent = evaluator_.descend();
    for (const Statement& statement : block) {
      line_ = statement.line;
      Budget::spend();
      if (const Flow flow = execute(statement, scope, out); flow != Flow::onward) return flow;
    }
    return Flow::onward;
  }

  Flow execute(const Statement& statement, const SharedScope& scope, TextBuilder& out) {
    const std::vector<Expression>& parts = statement.expressions;
    switch (statement.type) {
      case Statement::Type::print:
        out.append(to_text(evaluator_.evaluate(parts[0], *scope)));
        break;
      case Statement::Type::assign:
        evaluator_.assign(parts[0], evaluator_.evaluate(parts[1], *scope), *scope);
        break;
      case Statement::Type::macro:
        define_macro(statement, scope);
        break;
      case Statement::Type::branch:
        return branch(statement, scope, out);
      case Statement::Type::loop:
        return loop(statement, scope, out);
      case Statement::Type::assign_block:
      case Statement::Type::filter_block:
        return capture(statement, scope, out);
      case Statement::Type::scope:
        return nested_scope(statement, scope, out);
      case Statement::Type::break_loop:
        return Flow::break_loop;
      case Statement::Type::continue_loop:
        return Flow::continue_loop;
    }
    return Flow::onward;
  }

  Flow branch(const Statement& statement, const SharedScope& scope, TextBuilder& out) {
    for (size_t i = 0; i < statement.blocks.size(); ++i) {
      if (i == statement.expressions.size() || evaluator_.evaluate(statement.expressions[i], *scope).is_true()) {
        return execute(statement.blocks[i], scope, out);
      }
    }
    return Flow::onward;
  }

  bool admits(const Statement& loop, const Value& item, const Scope& outer) {
    if (loop.expressions.size() < 3) return true;
    Scope scope{&outer};
    evaluator_.assign(loop.expressions[0], item, scope);
    return evaluator_.evaluate(loop.expressions[2], scope).is_true();
  }

  Flow loop(const Statement& statement, const SharedScope& scope, TextBuilder& out) {
    Value source = evaluator_.evaluate(statement.expressions[1], *scope);
    if (!source.is(Kind::list) || !source.list().is_indexable()) source = List{iterate(source)};
    size_t position = 0;
    const std::shared_ptr<Loop> state = share(Loop{[&]() -> std::optional<Value> {
      while (position < source.list().items.size()) {
        const Value& item = source.list().items[position++];
        if (admits(statement, item, *scope)) return item;
      }
      return std::nullopt;
    }});

    bool finished_a_pass = false;  // Jinja runs `else` unless some pass reaches the end of the body.
    for (size_t index = 0; state->has_item(index); ++index) {
      state->index = index;
      const SharedScope pass = inside(scope);
      pass->variables.set(loop_name_, Value(state, source));
      evaluator_.assign(statement.expressions[0], state->fetched[index], *pass);
      const Flow flow = execute(statement.blocks[0], pass, out);
      if (flow == Flow::break_loop) break;
      if (flow == Flow::onward) finished_a_pass = true;
    }
    state->fetch = nullptr;  // A namespace may keep `loop` beyond this frame.
    if (finished_a_pass || statement.blocks.size() < 2) return Flow::onward;
    return execute(statement.blocks[1], inside(scope), out);
  }

  Flow capture(const Statement& statement, const SharedScope& scope, TextBuilder& out) {
    const SharedScope inner = inside(scope);
    TextBuilder captured;
    if (const Flow flow = execute(statement.blocks[0], inner, captured); flow != Flow::onward) return flow;
    inner->captured = Text(std::move(captured));
    Value filtered = evaluator_.evaluate(statement.expressions.back(), *inner);
    if (statement.type == Statement::Type::filter_block) {
      out.append(filtered.text());
    } else {
      evaluator_.assign(statement.expressions[0], std::move(filtered), *scope);
    }
    return Flow::onward;
  }

  Flow nested_scope(const Statement& statement, const SharedScope& scope, TextBuilder& out) {
    const std::vector<Expression>& parts = statement.expressions;
    const SharedScope inner = inside(scope);
    for (size_t i = 0; i < parts.size(); i += 2) {
      evaluator_.assign(parts[i], evaluator_.evaluate(parts[i + 1], *scope), *inner);
    }
    return execute(statement.blocks[0], inner, out);
  }

  void define_macro(const Statement& macro, const SharedScope& scope) {
    const Text& name = macro.expressions[0].name();
    const auto body = [this, &macro, home = std::weak_ptr(scope)](const Value&, Arguments& arguments) {
      return call_macro(macro, home.lock(), arguments);
    };
    scope->variables.set(name, Function{name.view(), {}, body});
  }

  Value call_macro(const Statement& macro, const SharedScope& home, Arguments& arguments) {
    const std::vector<Expression>& parts = macro.expressions;
    if (!home) fail("calling the macro '{}' after its block has ended is not supported", parts[0].name().view());
    const SharedScope scope = inside(home);
    for (size_t i = 1; i < parts.size(); i += 2) {
      const std::optional<Value> given = arguments.take(parts[i].name().view());
      scope->variables.set(parts[i].value, given ? *given : evaluator_.evaluate(parts[i + 1], *scope));
    }
    const int calling_line = line_;
    TextBuilder out;
    execute(macro.blocks[0], scope, out);
    line_ = calling_line;
    return Text(std::move(out));
  }

  int& line_;
  Evaluator evaluator_;
  const Value loop_name_ = Text("loop");
  std::forward_list<Dict, Metered<Dict>> namespaces_;
};

}  // namespace

Text render(const Block& body, const Dict& variables, int& line) {
  return Renderer(line).run(body, variables);
}

}  // namespace lowbit::jinja
