#pragma once

#include <optional>

#include "chat/chat_model.h"
#include "server/fields/field.h"

namespace lowbit {

// The fields of a chat that OpenAI's two protocols and Ollama's have in common.

/// A message in OpenAI's form, checked, with its content as one string unless it has pictures.
Json read_message(const Field& message);

/// Checks "tools", an array of {"type": "function", "function": {...}}. Null if there are none.
Json read_tools(const Field& tools);

/// Reads "tool_choice" and "parallel_tool_calls", in the form of Chat Completions or of Responses.
void read_tool_choice(const Field& body, ChatRequest& chat);

/// Reads a "response_format", or the "format" of Responses. Nothing for plain text.
std::optional<ReplySchema> read_response_format(const Field& format);

/// Reads every client's spelling of the switch for thinking, and of its effort.
void read_thinking(const Field& body, const ChatModel& model, size_t max_length, ChatRequest& chat);

}  // namespace lowbit
