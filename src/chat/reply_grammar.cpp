#include "chat/reply_grammar.h"

#include <cstdint>
#include <string_view>

#include "chat/calls/pattern.h"

namespace lowbit {
namespace {

class ReplyGrammar {
 public:
  using Rule = GrammarBuilder::Rule;

  ReplyGrammar(GrammarBuilder& builder, const ReplyLayout& layout, const ReplyRules& rules)
      : builder_(builder),
        layout_(layout),
        rules_(rules),
        is_free_(!rules.text && !rules.must_call),
        commit_(builder.commit()),
        prose_(builder.declare()) {}

  Rule reply() {
    std::vector<Rule> marked;
    std::vector<Rule> unmarked;
    for (const CallForm& form : layout_.forms) (form.marker.empty() ? unmarked : marked).push_back(calls(form));
    const Rule answer = is_free_ ? free_answer(unmarked) : demanded_answer(marked, unmarked);
    const Rule closed = builder_.sequence({builder_.literal(layout_.frame.thinking_closer), commit_, answer});
    const Rule thoughts = builder_.sequence({builder_.any_text(), is_free_ ? builder_.optional(closed) : closed});
    const Rule reasoning = builder_.sequence({builder_.literal(layout_.frame.thinking_opener), commit_, thoughts});

    // A reply with framing is a series of messages, and any of them may be reasoning.
    if (!layout_.frame.framing.empty()) marked.push_back(reasoning);
    builder_.define(prose_, {builder_.sequence({builder_.any_text(), builder_.optional(builder_.choice(marked))})});

    if (layout_.thinking == Thinking::has_begun) return thoughts;
    if (layout_.continues_text && is_free_) return prose_;
    if (layout_.thinking == Thinking::is_over || !(is_free_ || rules_.is_known_to_think)) return answer;
    return builder_.choice({answer, builder_.sequence({indent(), reasoning})});
  }

 private:
  /// The parser skips any amount of white space. Where the text is not free, the model must not be able to stall in it.
  Rule indent() { return is_free_ ? builder_.any_number(builder_.whitespace()) : builder_.whitespace(); }

  Rule free_answer(const std::vector<Rule>& unmarked) {
    return builder_.choice({prose_, builder_.sequence({indent(), builder_.choice(unmarked)})});
  }

  Rule demanded_answer(const std::vector<Rule>& marked, const std::vector<Rule>& unmarked) {
    constexpr uint32_t kMostFramingMarkers = 3;
    std::vector<Rule> markers;
    markers.reserve(layout_.frame.framing.size());
    for (const std::string_view marker : layout_.frame.framing) markers.push_back(builder_.literal(marker));
    const Rule framing = builder_.repeat(builder_.choice(markers), 0, kMostFramingMarkers);

    std::vector<Rule> answers = unmarked;
    answers.push_back(builder_.sequence({framing, builder_.choice(marked)}));
    if (!rules_.must_call) answers.push_back(builder_.sequence({framing, *rules_.text}));
    return builder_.sequence({indent(), builder_.choice(answers)});
  }

  Rule calls(const CallForm& form) {
    // White space that could start a separator must also be able to end the reply, or it would force another call.
    const Rule space = layout_.may_call_several ? builder_.whitespace() : builder_.optional(builder_.literal("\n"));
    const Rule end = builder_.sequence({add_pattern(builder_, form.after_last()), space});
    // Other text may follow a call that must stand alone. The parser then takes it all as text.
    std::vector<Rule> endings{form.must_stand_alone ? prose_ : end};
    const Rule after_arguments = builder_.declare();
    if (layout_.may_call_several) endings.push_back(builder_.sequence({call(form, form.between()), after_arguments}));
    builder_.define(after_arguments, endings);

    const Rule all = builder_.sequence({call(form, form.before_first()), after_arguments});
    return form.marker.empty() ? all : builder_.sequence({builder_.literal(form.marker), commit_, all});
  }

  /// `head` is the pattern before the arguments. Free text runs beside it, unless the form has a marker.
  Rule call(const CallForm& form, std::string_view head) {
    const size_t name = head.find("$name");
    // The commit comes before the last white space, since it would drop the parses that are still in that.
    const size_t end = head.find_last_not_of(kPatternSpaces) + 1;
    const Rule space = add_pattern(builder_, head.substr(end));
    const Rule commit = form.marker.empty() && is_free_ ? commit_ : builder_.sequence({});
    const std::vector<Rule>& arguments = rules_.arguments.at(form.arguments);
    std::vector<Rule> tools;
    tools.reserve(layout_.tools.size());
    for (size_t tool = 0; tool < layout_.tools.size(); ++tool) {
      tools.push_back(builder_.sequence(
          {add_pattern(builder_, head.substr(name, end - name), layout_.tools[tool]), commit, space, arguments[tool]}));
    }
    return builder_.sequence({add_pattern(builder_, head.substr(0, name)), builder_.choice(tools)});
  }

  GrammarBuilder& builder_;
  const ReplyLayout& layout_;
  const ReplyRules& rules_;
  const bool is_free_;
  const Rule commit_;
  const Rule prose_;  ///< Any text, in which a marker begins calls.
};

}  // namespace

GrammarBuilder::Rule add_reply(GrammarBuilder& builder, const ReplyLayout& layout, const ReplyRules& rules) {
  return ReplyGrammar(builder, layout, rules).reply();
}

}  // namespace lowbit
