#include "chat/chat_prompt.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "chat/history/rewrites.h"
#include "chat/pictures.h"
#include "io/pictures/data_url.h"
#include "io/pictures/decode.h"
#include "text/chat_messages.h"

namespace lowbit {
namespace {

/// Stands at the end of a message that is to be continued. The prompt is cut there, whatever the template adds.
constexpr std::string_view kContinuationMark = "5829047163continues";

/// For a template without a place for tools.
jinja::Text describe_tools(const Json& tools, const CallForm& form) {
  using jinja::Text;
  const PastCall example[] = {{"", "tool_name", {{"argument_name", "value"}}}};
  return Text("You can call these tools:\n<tools>") + Text(spaced_json(tools), jinja::Author::user) +
         Text("</tools>\n\nTo call tools, reply in exactly this form, with no other text:\n") +
         write_calls(form, example) +
         Text("\nOnce you have their results, or if no tool is needed, answer in plain words.");
}

class ChatRenderer {
 public:
  /// `messages` take the place of the request's.
  ChatRenderer(const ChatRequest& request, const Json& messages, const ChatTemplate& chat_template,
               const std::function<const ToolSupport&()>& tool_support, std::string_view picture_marker = {})
      : request_(request),
        template_(chat_template),
        tool_support_(tool_support),
        options_{.add_generation_prompt = request.end == PromptEnd::new_turn,
                 .think = request.think,
                 .effort = request.effort},
        history_(read_history(messages, chat_template, picture_marker)),
        picture_marker_(picture_marker) {
    for (const PastMessage& message : history_) {
      const Json& content = member(message.fields, "content");
      if (!content.is_array()) continue;
      for (const Json& part : content) {
        if (part["type"] == "image") picture_order_.push_back(part["picture"].get<size_t>());
      }
    }
  }

  /// The numbers of the pictures as the prompt has them, since the results of tools may change places.
  const std::vector<size_t>& picture_order() const { return picture_order_; }

  jinja::Text render() {
    if (request_.end == PromptEnd::last_message) mark_continuation();
    if (request_.tool_choice != ToolChoice::none && !request_.tools.is_null()) offer_tools();
    const auto has_calls = [](const PastMessage& message) { return !message.calls.empty(); };
    if (std::ranges::any_of(history_, has_calls)) adapt_calls(tool_support_());

    jinja::Text text = render_in_full();
    if (request_.end == PromptEnd::last_message) {
      const size_t end = text.view().rfind(kContinuationMark);
      if (end == std::string_view::npos)
        fail("the chat template does not show the last message, so it cannot be continued");
      text = text.slice(0, end);
    }
    return text;
  }

 private:
  void mark_continuation() {
    PastMessage& last = history_.back();
    if (last.role != "assistant" || !last.calls.empty()) {
      fail_on(ErrorCode::bad_input, "messages",
              "only a last message of the assistant's, without calls, can be continued");
    }
    last.set_text(last.text + jinja::Text(kContinuationMark));
  }

  void offer_tools() {
    tools_value(request_.tools);
    options_.tools = &request_.tools;
    if (request_.tools.empty()) return;
    const ToolSupport& support = tool_support_();
    // A template that writes calls in an unknown way would ask the model for those.
    describes_tools_ =
        (support.shows_calls && !support.is_native) || !template_.can_show_tools() || !renders_with(&request_.tools);
    if (!describes_tools_) return;
    options_.tools = renders_with(nullptr) ? nullptr : &no_tools_;
    append_to_system_prompt(history_, describe_tools(request_.tools, support.dialect->forms.front()));
  }

  /// Some templates fail on a tool or a parameter that has no description or type, and some without a list of tools.
  bool renders_with(const Json* tools) const {
    try {
      template_.render(history_value({{"user", jinja::Text("Hello")}}), {.tools = tools});
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void adapt_calls(const ToolSupport& support) {
    // A model that is told to call in one form must not see its earlier calls in another.
    const bool keeps_calls = support.shows_calls && (support.is_native || !describes_tools_);
    if (!keeps_calls) write_calls_as_text(history_, support.dialect->forms.front());
    if (!keeps_calls && (support.shows_calls || !support.shows_results)) write_results_as_text(history_);
    if (!keeps_calls) return;
    if (!support.takes_several_calls) split_calls(history_);
    if (!support.shows_text_beside_calls) split_text_from_calls(history_);
    if (!support.takes_any_id) renumber_calls(history_);
    if (support.needs_string_arguments) stringify_arguments(history_);
  }

  /// Tries ever plainer forms of the history, and takes the first of which the template shows everything.
  jinja::Text render_in_full() {
    const bool is_one_question = history_.size() == 1 && history_[0].role == "user" && history_[0].fields.empty();
    if (is_one_question) return template_.render(history_value(history_), options_);

    const std::function<void(History&)> flatten = [&](History& history) { flatten_calls(history); };
    const std::vector<std::vector<std::function<void(History&)>>> attempts = {
        {},
        {simplify_roles},
        {simplify_roles, alternate_roles},
        {simplify_roles, fold_system_prompt},
        {simplify_roles, flatten, alternate_roles},
        {simplify_roles, flatten, fold_system_prompt},
        {flatten, fold_conversation},
    };
    for (const auto& rewrites : attempts) {
      History history = history_;
      for (const auto& rewrite : rewrites) rewrite(history);
      if (!shows_all_of(history, template_, options_)) continue;
      try {
        jinja::Text text = template_.render(history_value(history), options_);
        if (picture_order_.empty() || count_markers(text, picture_marker_) == picture_order_.size()) return text;
      } catch (const Error& error) {
        // Otherwise the template objects to a text or to arguments, which a plainer form may get past.
        if (error.code() == ErrorCode::too_long) throw;
      }
    }
    // A template that shows nothing in any form either fails here, with its own reason, or has no use for the texts.
    return template_.render(history_value(history_), options_);
  }

  void flatten_calls(History& history) const {
    write_calls_as_text(history, tool_support_().dialect->forms.front());
    write_results_as_text(history);
  }

  const ChatRequest& request_;
  const ChatTemplate& template_;
  const std::function<const ToolSupport&()>& tool_support_;
  ChatOptions options_;
  History history_;
  std::string_view picture_marker_;
  std::vector<size_t> picture_order_;
  const Json no_tools_ = Json::array();
  bool describes_tools_ = false;
};

}  // namespace

Prompt render_chat(const ChatRequest& request, const ChatTemplate& chat_template,
                   const std::function<const ToolSupport&()>& tool_support) {
  return chat_template.encode(ChatRenderer(request, request.messages, chat_template, tool_support).render());
}

Prompt render_chat(const ChatRequest& request, const ModelText& model,
                   const std::function<const ToolSupport&()>& tool_support, std::vector<SharedPicture>& pictures) {
  const ChatTemplate& chat_template = *model.chat_template();
  const SplitMessages split(request.messages);
  if (split.urls.empty()) return render_chat(request, chat_template, tool_support);

  const TowerDesign& design = model.tower_design();
  ChatRenderer renderer(request, split.messages, chat_template, tool_support, design.family->marker);
  std::vector<SharedPicture> shown;
  for (const size_t number : renderer.picture_order())
    shown.push_back(naming_picture(
        number + 1, [&] { return std::make_shared<const Picture>(read_data_url(split.urls[number]), design); }));
  pictures.insert(pictures.end(), shown.begin(), shown.end());
  return encode_with_pictures(renderer.render(), shown, *design.family, chat_template, model.tokenizer());
}

}  // namespace lowbit
