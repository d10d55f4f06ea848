#include "text/reply/reply_grammar.h"

#include <nlohmann/json.hpp>

#include "io/json.h"

namespace lowbit {
namespace {

class ReplyRules {
 public:
  using Rule = GrammarBuilder::Rule;

  ReplyRules(GrammarBuilder& builder, const ReplyShape& shape, const ReplyStyle& style)
      : builder_(builder), shape_(shape), style_(style), space_(builder.whitespace()) {}

  Rule reply(Thinking thinking) {
    const Rule answer = builder_.sequence({space_, shape_.tools.empty() ? *shape_.content : calls_or_content()});
    const Rule thoughts = through(style_.thinking.closer);
    if (thinking == Thinking::has_begun) return builder_.sequence({thoughts, answer});
    if (thinking == Thinking::is_over || !style_.is_known_to_think) return answer;
    return builder_.choice({answer, builder_.sequence({space_, literal(style_.thinking.opener), thoughts, answer})});
  }

 private:
  Rule literal(std::string_view text) { return builder_.literal(text); }
  Rule through(std::string_view marker) {
    return builder_.sequence({builder_.any_text(), literal(marker), builder_.commit()});
  }
  Rule quoted(std::string_view text) { return literal(Json(text).dump()); }

  Rule call() {
    std::vector<Rule> tools;
    tools.reserve(shape_.tools.size());
    const Rule between = builder_.sequence({literal(","), space_, quoted(style_.calls->arguments_key), literal(":")});
    for (const ReplyShape::Tool& tool : shape_.tools) {
      tools.push_back(builder_.sequence({quoted(tool.name), between, space_, tool.arguments}));
    }
    return builder_.sequence(
        {literal("{"), space_, quoted("name"), literal(":"), space_, builder_.choice(tools), space_, literal("}")});
  }

  Rule after_opener() {
    const CallSyntax& syntax = *style_.calls;
    if (syntax.is_bare) return builder_.sequence({space_, call()});
    const Rule one = builder_.sequence({space_, call(), space_, literal(syntax.closer)});
    const Rule next = builder_.sequence({syntax.is_list ? literal(",") : builder_.sequence({space_, opener()}), one});
    const Rule all = shape_.may_call_several ? builder_.sequence({one, builder_.any_number(next)}) : one;
    if (syntax.is_list) return builder_.sequence({space_, literal("["), all, literal("]")});
    return shape_.may_call_several ? builder_.sequence({all, space_}) : all;
  }

  Rule opener() { return literal(style_.calls->opener); }

  Rule calls_or_content() {
    const CallSyntax& syntax = *style_.calls;
    const Rule rest = after_opener();
    const Rule calls = builder_.sequence({syntax.is_bare ? builder_.optional(opener()) : opener(), rest});
    if (shape_.must_call) return calls;
    if (shape_.content) return builder_.choice({calls, *shape_.content});
    const Rule prose = builder_.choice({builder_.any_text(), builder_.sequence({through(syntax.opener), rest})});
    if (!syntax.is_bare) return prose;
    // With bare calls, a reply that starts with a brace is a call.
    ByteSet first_bytes = byte_range('!', 0xFF);
    first_bytes.reset('{');
    return builder_.choice({calls, builder_.optional(builder_.sequence({builder_.byte(first_bytes), prose}))});
  }

  GrammarBuilder& builder_;
  const ReplyShape& shape_;
  const ReplyStyle& style_;
  const Rule space_;
};

}  // namespace

GrammarBuilder::Rule add_reply(GrammarBuilder& builder, const ReplyShape& shape, const ReplyStyle& style,
                               Thinking thinking) {
  return ReplyRules(builder, shape, style).reply(thinking);
}

}  // namespace lowbit
