#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar/notation.h"

namespace lowbit {

// A dialect describes how a family of models marks reasoning and tool calls. The parser, the grammar and the writer of
// calls all follow this one description. Texts that are called patterns are in the language of chat/calls/pattern.h.

/// Arguments that are written one by one, and not as one object:
///
///     before_name NAME after_name padding VALUE padding value_end separator ...
struct MemberSyntax {
  std::string_view before_name{};  ///< A pattern, as are the next three.
  std::string_view after_name{};
  /// If set, this stands for `after_name` before a value that is not a string.
  std::string_view after_name_of_other{};
  std::string_view separator{};
  /// If set, strings have no quotes or escapes, and only this marker ends them.
  std::string_view value_end{};
  std::string_view padding{};
};

struct ArgumentSyntax {
  Notation notation{};
  /// Null if the arguments are one object.
  const MemberSyntax* members = nullptr;
};

inline constexpr ArgumentSyntax kJsonArguments{};

/// One way to write the calls of a reply:
///
///     marker opener call separator call ... closer
struct CallForm {
  /// Literal text that commits the model to a call, anywhere in a reply. A form without one can only start a reply, and
  /// commits once it has named an offered tool and reached its arguments.
  std::string_view marker{};
  std::string_view opener{};  ///< A pattern, as are the next three.
  std::string_view call{};    ///< Has $name and $arguments.
  std::string_view separator{};
  std::string_view closer{};
  const ArgumentSyntax* arguments = &kJsonArguments;
  /// If true, the text counts as calls only if nothing follows them.
  bool must_stand_alone = false;

  /// The patterns from the marker to the first arguments, between two calls' arguments, and after the last.
  std::string before_first() const { return std::string(opener).append(head()); }
  std::string between() const { return std::string(tail()).append(separator).append(head()); }
  std::string after_last() const { return std::string(tail()).append(closer); }

  std::string_view head() const { return call.substr(0, call.find(kArguments)); }
  std::string_view tail() const { return call.substr(call.find(kArguments) + kArguments.size()); }
  static constexpr std::string_view kArguments = "$arguments";
};

/// The markers around a reply's reasoning and text.
struct ReplyFrame {
  /// Text in a chat template that identifies this frame. The default frame needs none.
  std::string_view sign{};
  std::string_view thinking_opener = "<think>";
  std::string_view thinking_closer = "</think>";
  /// Markers that are no part of the text, and are dropped from it.
  std::vector<std::string_view> framing{};
};

struct Dialect {
  std::string_view name;
  /// For a template that renders no calls: texts in it, or tokens of the vocabulary, that identify this dialect.
  std::vector<std::string_view> signs{};
  /// The first is the one in which lowbit writes calls itself.
  std::vector<CallForm> forms{};
  ReplyFrame frame{};
};

/// The call that most families write, as a pattern.
inline constexpr std::string_view kJsonCall = R"({~"name": "$name", "arguments": $arguments$(, "id": "$id"$)~})";

/// Every dialect, in the order in which they are tried.
std::span<const Dialect> all_dialects();

/// For a model whose own way to call tools is unknown, or that has none.
const Dialect& fallback_dialect();

/// The forms in which a model of any dialect may write a call without its markers.
std::vector<CallForm> untagged_forms(const Dialect& dialect);

}  // namespace lowbit
