#include "chat/tool_support.h"

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>

#include "chat/history/rewrites.h"
#include "chat/reply_parser.h"

namespace lowbit {
namespace {

constexpr std::string_view kSampleQuestion = "Will it rain?";
constexpr std::string_view kSampleTool = "forecast";

class ToolProbe {
 public:
  explicit ToolProbe(const ChatTemplate& chat_template) : template_(chat_template) {}

  ToolSupport run(const Tokenizer& tokenizer) {
    if (!shows_all_of({sample().front()}, template_, options_)) options_.tools = nullptr;
    // A template that concatenates the arguments fails on an object, and one that encodes them would encode a string
    // twice.
    support_.needs_string_arguments = rendered_call().empty();
    if (const Dialect* dialect = dialect_that_parses(rendered_call())) return with_dialect(dialect);
    const Dialect* dialect = dialect_by_signs(tokenizer);
    // Other families write something else after the same markers.
    if (dialect != nullptr && rendered_call().find(dialect->forms.front().marker) != std::string::npos)
      dialect = nullptr;
    return with_dialect(dialect);
  }

 private:
  /// A question, some calls and their results.
  History sample(size_t calls = 1, std::string_view text = {}, std::string_view id = "call0000") const {
    History history{{"user", jinja::Text(kSampleQuestion)}, {"assistant", jinja::Text(text)}};
    for (size_t index = 0; index < calls; ++index) {
      history[1].calls.push_back({std::string(id) + std::to_string(index), std::string(kSampleTool), arguments_});
      history.push_back({.role = "tool", .text = jinja::Text("No"), .call_id = history[1].calls.back().id});
    }
    if (support_.needs_string_arguments) stringify_arguments(history);
    return history;
  }

  /// What the template writes after the question. Empty unless the call is in it.
  std::string rendered_call() const {
    History history = sample();
    renumber_calls(history);
    simplify_roles(history);
    try {
      const std::string text(template_.render(history_value(history), options_).view());
      const std::string rest = text.substr(std::min(text.size(), text.rfind(kSampleQuestion)));
      return rest.find("Oslo") != std::string::npos ? rest : "";
    } catch (const Error&) {
      return "";
    }
  }

  const Dialect* dialect_that_parses(std::string_view text) const {
    for (const Dialect& dialect : all_dialects()) {
      for (const CallForm& form : dialect.forms) {
        const std::string pattern = form.before_first();
        const size_t start =
            text.find(form.marker.empty() ? pattern.substr(0, pattern.find_first_of("~$ ")) : form.marker);
        if (start != std::string_view::npos && parses(form, text.substr(start))) return &dialect;
      }
    }
    return nullptr;
  }

  bool parses(const CallForm& form, std::string_view text) const {
    const ReplyLayout layout{.forms = {form}, .tools = {std::string(kSampleTool)}, .types = {PropertyTypes(true)}};
    ChatReply reply;
    for (const ChatEvent& event : ReplyParser(std::make_shared<ReplyLayout>(layout), 0).finish(text)) reply.add(event);
    return !reply.calls.empty() && Json::parse(reply.calls.front().arguments, nullptr, false) == arguments_;
  }

  const Dialect* dialect_by_signs(const Tokenizer& tokenizer) const {
    for (const bool in_template : {true, false}) {
      const auto is_there = [&](std::string_view sign) {
        return in_template ? template_.mentions(sign) : tokenizer.find(sign).has_value();
      };
      for (const Dialect& dialect : all_dialects()) {
        if (std::ranges::any_of(dialect.signs, is_there)) return &dialect;
      }
    }
    return nullptr;
  }

  /// `dialect` is null if the model's own is unknown.
  ToolSupport with_dialect(const Dialect* dialect) {
    const auto shows = [&](History history, bool renumbers = true) {
      if (renumbers) renumber_calls(history);
      simplify_roles(history);
      return shows_all_of(history, template_, options_);
    };
    support_.is_native = dialect != nullptr;
    if (dialect != nullptr) support_.dialect = dialect;
    support_.shows_calls = shows(sample());
    if (!support_.shows_calls) {
      History written = sample();
      write_calls_as_text(written, support_.dialect->forms.front());
      // A template that knows nothing of tools prints any role that it is given.
      support_.shows_results = template_.mentions("tool") && shows(written);
      return support_;
    }
    support_.shows_results = true;
    support_.takes_any_id = shows(sample(1, {}, "toolu_01A09q90qw90lq917835lq"), false);
    support_.takes_several_calls = shows(sample(2));
    History answered = sample(1, "One moment.");
    answered.insert(answered.end(), {{"assistant", jinja::Text("No.")}, {"user", jinja::Text("Thanks.")}});
    support_.shows_text_beside_calls = shows(answered);
    return support_;
  }

  const ChatTemplate& template_;
  const Json tools_ = parse_json(R"([{"type": "function", "function": {"name": "forecast", "description": "Tells it.",
      "parameters": {"type": "object", "required": ["city"], "properties": {
        "city": {"type": "string", "description": "Where"}, "days": {"type": "integer", "description": "When"}}}}}])",
                                 "a sample");
  const Json arguments_ = {{"city", "Oslo"}, {"days", 2}};
  ChatOptions options_{.tools = &tools_};
  ToolSupport support_;
};

}  // namespace

ToolSupport ToolSupport::of(const ChatTemplate& chat_template, const Tokenizer& tokenizer) {
  return ToolProbe(chat_template).run(tokenizer);
}

}  // namespace lowbit
