#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "server/fields/field.h"

namespace lowbit {

// The content of a message. It is one string unless it has pictures, and else an array of parts in OpenAI's form.

/// Adds a text to a content, after a line break if it follows another.
void append_text(Json& content, std::string_view text);

/// Adds a picture in the form of Chat Completions, of Responses or of Anthropic. An address is refused.
void append_picture(Json& content, const Field& part);

/// As `read_text_parts`, where a part whose "type" is `picture_type` is a picture.
Json read_content(const Field& content, std::initializer_list<std::string_view> text_types, const char* picture_type);

/// Ollama's "images", an array of files in base64, go before the content.
Json with_images(const Field& images, Json content);

}  // namespace lowbit
