#include "chat/events.h"

#include <nlohmann/json.hpp>

namespace lowbit {

Json ToolCall::json() const {
  return {{"id", id}, {"type", "function"}, {"function", {{"name", name}, {"arguments", arguments}}}};
}

void ChatReply::add(const ChatEvent& event) {
  if (const auto* thought = std::get_if<ReasoningDelta>(&event)) reasoning += thought->text;
  if (const auto* said = std::get_if<TextDelta>(&event)) content += said->text;
  if (const auto* call = std::get_if<CallStarted>(&event)) calls.push_back({call->id, call->name});
  if (const auto* arguments = std::get_if<CallArguments>(&event)) calls.back().arguments += arguments->json;
  if (const auto* cut = std::get_if<CallCut>(&event)) {
    calls.pop_back();
    content += cut->text;
  }
}

Json ChatReply::message() const {
  Json message = {{"role", "assistant"}, {"content", content.empty() && !calls.empty() ? Json() : Json(content)}};
  if (!reasoning.empty()) message["reasoning_content"] = reasoning;
  for (const ToolCall& call : calls) message["tool_calls"].push_back(call.json());
  return message;
}

}  // namespace lowbit
