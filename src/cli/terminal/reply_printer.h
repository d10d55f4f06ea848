#pragma once

#include <optional>
#include <string_view>

#include "chat/chat_model.h"
#include "text/display/markdown_stream.h"

namespace lowbit {

/// Streams one reply to standard output. A pipe or a file gets the model's text exactly. A terminal gets it wrapped and
/// rendered as Markdown, with any reasoning dimmed.
class ReplyPrinter {
 public:
  /// A reply that is not prose, such as JSON or a raw continuation, is never rendered.
  ReplyPrinter(const PreparedChat& chat, bool is_prose);

  void take(std::string_view text);
  /// Ends the last line.
  void finish();

 private:
  enum class Part { none, reasoning, content, call };

  void show(const ChatEvent& event);
  void show(Part part, std::string_view text);

  std::optional<ReplyParser> parser_;  ///< Only if the reply is rendered.
  std::optional<MarkdownStream> markdown_;
  Part part_ = Part::none;
  bool ends_line_ = false;
};

/// On standard error: why the reply was cut short, if it was, and a line of speed.
void report_reply(const Reply& reply, const Context& context);

}  // namespace lowbit
