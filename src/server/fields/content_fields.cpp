#include "server/fields/content_fields.h"

#include <algorithm>
#include <utility>

#include "chat/pictures.h"
#include "io/pictures/data_url.h"
#include "server/fields/common_fields.h"

namespace lowbit {
namespace {

Json text_part(std::string_view text) {
  return {{"type", "text"}, {"text", text}};
}

Json as_parts(Json content) {
  if (content.is_array()) return content;
  const auto& text = content.get_ref<const std::string&>();
  return text.empty() ? Json::array() : Json::array({text_part(text)});
}

std::string read_picture_url(const Field& part) {
  if (const Field source = part["source"]) {
    if (source["type"].required().json() != "base64")
      source["type"].refuse_unsupported("must be base64: the server fetches no address and keeps no files");
    return std::string(kDataUrlStart) + *source["data"].required().text();
  }
  const Field holder = part["image_url"].required();
  const Field field = holder.json().is_object() ? holder["url"].required() : holder;
  std::string url = *field.text();
  if (!is_data_url(url))
    field.refuse_unsupported("must be a data URL, as in data:image/png;base64,...: the server fetches no address");
  return url;
}

}  // namespace

void append_text(Json& content, std::string_view text) {
  if (content.is_array() && !content.back().contains("text")) content.push_back(text_part(""));
  auto& joined = (content.is_array() ? content.back()["text"] : content).get_ref<std::string&>();
  joined.append(joined.empty() ? "" : "\n").append(text);
}

void append_picture(Json& content, const Field& part) {
  content = as_parts(std::move(content));
  content.push_back(picture_part(read_picture_url(part)));
}

Json read_content(const Field& content, std::initializer_list<std::string_view> text_types, const char* picture_type) {
  const auto is_picture = [&](const Json& part) { return member(part, "type") == picture_type; };
  if (!content.json().is_array() || std::none_of(content.json().begin(), content.json().end(), is_picture))
    return read_text_parts(content, text_types);
  Json parts = "";
  for (const Field& part : content.items()) {
    if (is_picture(part.json())) {
      append_picture(parts, part);
    } else if (std::ranges::count(text_types, *part["type"].required().text()) != 0) {
      append_text(parts, *part["text"].required().text());
    } else {
      part["type"].refuse_unsupported(fmt::format("must be text or {}: the model takes no other", picture_type));
    }
  }
  return parts;
}

Json with_images(const Field& images, Json content) {
  if (images.is_blank()) return content;
  Json parts = Json::array();
  for (const Field& image : images.items()) {
    const std::string data = *image.required().text();
    parts.push_back(picture_part(is_data_url(data) ? data : std::string(kDataUrlStart) + data));
  }
  for (Json& part : as_parts(std::move(content))) parts.push_back(std::move(part));
  return parts;
}

}  // namespace lowbit
