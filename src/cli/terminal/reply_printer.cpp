#include "cli/terminal/reply_printer.h"

#include <algorithm>
#include <string>
#include <utility>
#include <variant>

#include <fmt/format.h>

#include "cli/terminal/terminal.h"
#include "model/model.h"
#include "os/environment.h"
#include "os/terminal.h"

namespace lowbit {
namespace {

std::string rate(const Work& work) {
  return work.tokens == 0 ? "" : fmt::format(", {:.1f} tok/s", work.tokens_per_second());
}

std::string draft_tally(const DraftCounts& guesses) {
  return guesses.drafted == 0 ? "" : fmt::format("; {} of {} draft tokens accepted", guesses.accepted, guesses.drafted);
}

/// Some terminals start a new line as soon as the last column is filled, so that column stays empty.
size_t text_width() {
  return std::max<size_t>(os::terminal_width(), 1) - 1;
}

bool takes_styles() {
  return os::variable("NO_COLOR").value_or("").empty() && os::variable("TERM") != "dumb";
}

}  // namespace

ReplyPrinter::ReplyPrinter(const PreparedChat& chat, bool is_prose) {
  if (is_prose && os::is_terminal(os::Stream::output)) parser_.emplace(chat.parser());
}

void ReplyPrinter::take(std::string_view text) {
  if (parser_) {
    for (const ChatEvent& event : parser_->push(text)) show(event);
  } else if (!text.empty()) {
    print(text);
    ends_line_ = text.ends_with('\n');
  }
}

void ReplyPrinter::finish() {
  if (parser_) {
    for (const ChatEvent& event : parser_->finish()) show(event);
    if (markdown_) print_styled(markdown_->finish());
  } else if (!ends_line_) {
    print_line();
  }
}

void ReplyPrinter::show(const ChatEvent& event) {
  if (const auto* thought = std::get_if<ReasoningDelta>(&event)) show(Part::reasoning, thought->text);
  if (const auto* said = std::get_if<TextDelta>(&event)) show(Part::content, said->text);
  if (const auto* call = std::get_if<CallStarted>(&event)) show(Part::call, fmt::format("[calls {}] ", call->name));
  if (const auto* arguments = std::get_if<CallArguments>(&event)) show(Part::call, arguments->json);
  if (std::holds_alternative<CallEnded>(event)) show(Part::call, "\n");
}

void ReplyPrinter::show(Part part, std::string_view text) {
  if (!markdown_ || part != part_) {
    const bool leaves_reasoning = std::exchange(part_, part) == Part::reasoning;
    if (markdown_) print_styled(markdown_->finish() + (leaves_reasoning ? "[done thinking]\n\n" : ""));
    if (part == Part::reasoning) print_line("[thinking]");
    const bool is_json = part == Part::call;
    markdown_.emplace(is_json ? 0 : text_width(), !is_json && takes_styles(),
                      TextStyle{.is_dim = part == Part::reasoning});
  }
  print_styled(markdown_->push(escape_controls(text, "\n\t")));
}

void report_reply(const Reply& reply, const Context& context) {
  if (reply.finish == Finish::context_full) {
    const bool can_grow = context.max_length() < context.model().spec().trained_context;
    print_notice(fmt::format("the reply stopped at the end of the context ({} tokens){}", context.max_length(),
                             can_grow ? "; raise -c for more" : ""));
  }
  if (is_quiet()) return;
  print_remark(fmt::format("[{}prompt {} tokens, {} reused{}; reply {} tokens{}{}]",
                           reply.finish == Finish::cancelled ? "stopped; " : "", reply.prompt_tokens,
                           reply.reused_tokens, rate(reply.prefill), reply.ids.size(), rate(reply.decode),
                           draft_tally(reply.drafts)));
}

}  // namespace lowbit
