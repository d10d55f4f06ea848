#pragma once

#include <string_view>

namespace lowbit {

class ChatTemplate;
class Tokenizer;

struct ThinkingMarkers {
  std::string_view opener = "<think>";
  std::string_view closer = "</think>";
};

/// How a family writes a call of a tool, around an object such as {"name": "add", "arguments": {"x": 1}}.
struct CallSyntax {
  std::string_view opener;
  std::string_view closer;
  std::string_view arguments_key = "arguments";
  bool is_list = false;  ///< Whether one opener goes before an array of all the calls.
  bool is_bare = false;  ///< Whether a reply may be one such object alone, without an opener.
};

/// The state of the reasoning block at the end of a prompt.
enum class Thinking { may_begin, has_begun, is_over };

/// How a model marks the parts of its replies, going by its template and vocabulary.
struct ReplyStyle {
  static ReplyStyle of(const ChatTemplate& chat_template, const Tokenizer& tokenizer);

  Thinking thinking_after(std::string_view prompt) const;

  ThinkingMarkers thinking{};
  bool is_known_to_think = false;     ///< If not, `thinking` has the most common markers.
  const CallSyntax* calls = nullptr;  ///< Null if the template shows no tools, or in a way that is not known.
};

inline constexpr std::string_view kWhitespace = " \t\r\n";

}  // namespace lowbit
