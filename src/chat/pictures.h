#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include "model/pictures/picture.h"
#include "text/chat_template.h"

namespace lowbit {

inline constexpr size_t kMostPictures = 256;

/// A part of a message's content, in OpenAI's form.
Json picture_part(std::string data_url);

/// The content of a message that shows these pictures, and then has this text.
Json content_with_pictures(std::span<const std::string> data_urls, std::string_view text);

/// Messages whose pictures have been taken out.
struct SplitMessages {
  /// `given` must outlive this. Too many pictures, or one in a message of the wrong role, is an Error.
  explicit SplitMessages(const Json& given);

  /// Each picture's part has become {"type": "image", "picture": its index in `urls`}. Null without pictures.
  Json messages;
  std::vector<std::string_view> urls;
};

/// How often the template itself has written the marker of a picture. What a user types does not count.
size_t count_markers(const jinja::Text& text, std::string_view marker);

/// Tokenizes a rendered chat, and puts the rows of each picture in the place of its marker.
Prompt encode_with_pictures(const jinja::Text& text, std::span<const SharedPicture> pictures, const TowerFamily& family,
                            const ChatTemplate& chat_template, const Tokenizer& tokenizer);

}  // namespace lowbit
