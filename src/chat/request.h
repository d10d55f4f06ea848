#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "io/json.h"

namespace lowbit {

/// A JSON Schema that a reply must meet.
struct ReplySchema {
  Json json;
  /// If true, a keyword that cannot be enforced is an Error. Otherwise it is a warning.
  bool is_strict = false;
  /// What errors and warnings call it.
  std::string name = "schema";
};

enum class ToolChoice { automatic, none, required };

/// What the prompt ends with.
enum class PromptEnd {
  new_turn,      ///< It opens a turn for the assistant.
  last_message,  ///< It ends inside the last message, which is the assistant's, so that the reply continues that.
  closed_turn,   ///< It ends with the last message, and opens nothing.
};

/// What a client asks of a chat model, in any protocol. Sampling and stopping are in GenerationOptions.
struct ChatRequest {
  /// These two are arrays in OpenAI's form, which is also the form that chat templates read.
  Json messages = Json::array();
  Json tools{};

  ToolChoice tool_choice = ToolChoice::automatic;
  /// If set, only these of the tools may be called. The model still sees all of them.
  std::optional<std::vector<std::string>> allowed_tools{};
  bool may_call_several = true;
  /// What errors and warnings call a tool's schema, after "tools[N].".
  std::string_view parameters_field = "function.parameters";

  /// For the reply's text, after any reasoning.
  std::optional<ReplySchema> schema{};
  /// Whether objects may have properties that their schemas allow but do not list.
  bool admits_unlisted = false;

  std::optional<bool> think{};  ///< The template's own default when unset.
  std::string effort{};         ///< Such as "low", for a template that reads it.
  PromptEnd end = PromptEnd::new_turn;

  void add_message(std::string_view role, std::string_view text) {
    messages.push_back({{"role", role}, {"content", text}});
  }
  /// `content` is a text, or an array of parts that may have pictures.
  void add_content(std::string_view role, Json content) {
    messages.push_back({{"role", role}, {"content", std::move(content)}});
  }
};

}  // namespace lowbit
