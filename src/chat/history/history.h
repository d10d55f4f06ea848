#pragma once

#include <string>
#include <vector>

#include "chat/calls/call_writer.h"
#include "text/chat_template.h"
#include "text/jinja/value.h"

namespace lowbit {

/// A message on its way to a chat template.
struct PastMessage {
  std::string role;
  jinja::Text text{};
  std::vector<PastCall> calls{};
  /// Of a tool's result.
  std::string call_id{};
  /// Members that reach the template as the client gave them. A "content" here, such as a list of parts, stands for
  /// `text`.
  Json fields = Json::object();

  /// Joins two texts with a blank line, and drops any other form of the content.
  void set_text(const jinja::Text& first, const jinja::Text& second = {});
};

using History = std::vector<PastMessage>;

/// Reads messages in OpenAI's form, or throws an Error. Calls without an id get one, and a result without one belongs
/// to the next call of its tool. Results are put in the order of their calls. In a message's `text`, `picture_marker`
/// stands for each picture, as if the template had written it.
History read_history(const Json& messages, const ChatTemplate& chat_template, std::string_view picture_marker = {});

/// The template's `messages`.
jinja::Value history_value(const History& history);

/// Nine letters and digits, which every template takes as the id of a call.
std::string numbered_call_id(size_t number);

/// Whether the template takes this history, and shows every text and every call in it. Templates trim and escape
/// texts, so it renders a copy that has numbers in their place. If the template runs out of steps or memory, that is
/// an Error, since trying other forms would multiply the cost.
bool shows_all_of(const History& history, const ChatTemplate& chat_template, const ChatOptions& options);

}  // namespace lowbit
