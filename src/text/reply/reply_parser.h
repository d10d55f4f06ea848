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

/// Sorts a reply into its parts as it comes, without the markers and the white space around them. The parts do not
/// depend on where the text was cut. Calls, and whatever follows the first, come at the end.
class ReplyParser {
 public:
  /// Without tools, nothing is a call.
  ReplyParser(const ReplyStyle& style, Thinking thinking, std::vector<std::string> tools);

  ReplyParts push(std::string_view text);
  ReplyParts finish(std::string_view text = {});

 private:
  enum class Stage { start, reasoning, content_start, content, calls };

  /// Whether it went on to another stage.
  bool advance(ReplyParts& parts);
  bool enter(Stage stage, std::string_view marker = {});
  /// Moves to `part` the text before a marker, or all that cannot be before one. True if the marker came.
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
