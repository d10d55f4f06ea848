#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/reply/reply_style.h"
#include "text/reply/tool_calls.h"

namespace lowbit {

struct ReplyParts {
  std::string reasoning{};
  std::string content{};
  std::vector<ToolCall> calls{};
};

/// Splits a streamed reply into reasoning, content and tool calls, without the markers and the white space around them.
/// The result does not depend on where the text was cut. Calls, and all that follows the first, come at the end.
class ReplyParser {
 public:
  /// Without tools, nothing is a call.
  ReplyParser(const ReplyStyle& style, Thinking thinking, std::vector<std::string> tools);

  ReplyParts push(std::string_view text);
  ReplyParts finish(std::string_view text = {});

 private:
  enum class Stage { start, reasoning, content_start, content, calls };

  /// Parses the held text for the current stage. True if it moved to another stage.
  bool advance(ReplyParts& parts);
  bool enter(Stage stage, std::string_view marker = {});
  /// Moves the text before `marker` to `part`, holding back a possible start of it. True if the marker was found.
  bool pass_until(std::string_view marker, std::string& part);
  std::string_view unindented() const;

  ThinkingMarkers thinking_;
  const CallSyntax* calls_;
  std::vector<std::string> tools_;
  Stage stage_;
  bool drops_whitespace_;
  std::string held_;
};

}  // namespace lowbit
