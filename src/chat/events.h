#pragma once

#include <string>
#include <variant>
#include <vector>

#include "io/json.h"

namespace lowbit {

// A reply as it is written. A call is a CallStarted, its CallArguments and a CallEnded, and
// nothing else comes between these.

struct ReasoningDelta {
  std::string text;
};

struct TextDelta {
  std::string text;
};

struct CallStarted {
  std::string id;
  std::string name;
};

/// The next piece of a JSON object, whatever notation the model writes it in.
struct CallArguments {
  std::string json;
};

struct CallEnded {};

/// In place of CallEnded, if the reply ends inside a call's arguments.
struct CallCut {
  std::string text;  ///< The call as the model wrote it.
};

using ChatEvent = std::variant<ReasoningDelta, TextDelta, CallStarted, CallArguments, CallEnded, CallCut>;

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments{};  ///< A JSON object.

  /// In OpenAI's form.
  Json json() const;
};

/// A reply's events, folded. A call that was cut is no call: its text goes to `content`.
struct ChatReply {
  std::string reasoning;
  std::string content;
  std::vector<ToolCall> calls;

  void add(const ChatEvent& event);
  /// In OpenAI's form, as the next request's history takes it.
  Json message() const;
};

}  // namespace lowbit
