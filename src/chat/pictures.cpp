#include "chat/pictures.h"

#include <algorithm>
#include <utility>

#include "text/jinja/text.h"

namespace lowbit {
namespace {

bool is_picture_part(const Json& part) {
  return member(part, "type") == "image_url" || member(part, "type") == "image";
}

bool has_picture_parts(const Json& message) {
  const Json& content = member(message, "content");
  return content.is_array() && std::any_of(content.begin(), content.end(), is_picture_part);
}

std::string_view url_of_part(const Json& part) {
  const Json& holder = member(part, "image_url");
  const Json& url = holder.is_object() ? member(holder, "url") : holder;
  if (!url.is_string()) fail(R"(a picture must be {{"type": "image_url", "image_url": {{"url": "data:..."}}}})");
  return url.get_ref<const std::string&>();
}

std::vector<size_t> find_markers(const jinja::Text& text, std::string_view marker) {
  std::vector<size_t> starts;
  for (size_t at = text.view().find(marker); at != std::string_view::npos; at = text.view().find(marker, at + 1)) {
    size_t own = 0;
    while (own < marker.size() && text.author(at + own) == jinja::Author::model) ++own;
    if (own == marker.size()) starts.push_back(at);
  }
  return starts;
}

}  // namespace

Json picture_part(std::string data_url) {
  Json part = {{"type", "image_url"}};
  part["image_url"]["url"] = std::move(data_url);
  return part;
}

Json content_with_pictures(std::span<const std::string> data_urls, std::string_view text) {
  if (data_urls.empty()) return text;
  Json parts = Json::array();
  for (const std::string& url : data_urls) parts.push_back(picture_part(url));
  if (!text.empty()) parts.push_back({{"type", "text"}, {"text", text}});
  return parts;
}

SplitMessages::SplitMessages(const Json& given) {
  if (!given.is_array() || std::none_of(given.begin(), given.end(), has_picture_parts)) return;
  for (const Json& message : given) {
    if (!has_picture_parts(message)) {
      messages.push_back(message);
      continue;
    }
    if (member(message, "role") != "user" && member(message, "role") != "tool")
      fail_on(ErrorCode::bad_input, "messages", "only the messages of a user or a tool may have pictures");
    Json copy = Json::object();
    for (const auto& [key, value] : message.get_ref<const Json::object_t&>())
      copy.get_ref<Json::object_t&>().push_back({key, key == "content" ? Json::array() : value});
    Json& parts = copy["content"];
    for (const Json& part : message["content"]) {
      parts.push_back(is_picture_part(part) ? Json{{"type", "image"}, {"picture", urls.size()}} : part);
      if (is_picture_part(part)) urls.push_back(url_of_part(part));
      if (urls.size() > kMostPictures)
        fail_on(ErrorCode::out_of_range, "messages", "the messages may hold {} pictures at most", kMostPictures);
    }
    messages.push_back(std::move(copy));
  }
}

size_t count_markers(const jinja::Text& text, std::string_view marker) {
  return find_markers(text, marker).size();
}

Prompt encode_with_pictures(const jinja::Text& text, std::span<const SharedPicture> pictures, const TowerFamily& family,
                            const ChatTemplate& chat_template, const Tokenizer& tokenizer) {
  const std::vector<size_t> starts = find_markers(text, family.marker);
  if (starts.size() != pictures.size())
    fail("the chat template shows {} of the {} pictures as {}", starts.size(), pictures.size(), family.marker);
  jinja::TextBuilder expanded;
  std::vector<std::pair<const Picture*, size_t>> tiles;
  size_t done = 0;
  for (size_t index = 0; index < starts.size(); ++index) {
    const PictureLayout& layout = pictures[index]->layout();
    expanded.append(text, done, starts[index]);
    expanded.append(layout.text);
    done = starts[index] + family.marker.size();
    for (size_t tile = 0; tile < layout.tiles.size(); ++tile) tiles.emplace_back(pictures[index].get(), tile);
  }
  expanded.append(text, done, text.size());

  Prompt prompt = chat_template.encode(jinja::Text(std::move(expanded)));
  const std::optional<Token> row_token = tokenizer.find(family.row_token);
  if (!row_token || std::ranges::count(prompt.ids, *row_token) != std::ssize(tiles))
    fail("the model has no special token {}, so the {} tower is not its own", family.row_token, family.stack.name);
  auto tile = tiles.begin();
  for (const Token token : std::exchange(prompt.ids, {})) {
    if (token != *row_token) {
      prompt.ids.push_back(token);
      continue;
    }
    std::ranges::copy(tile->first->row_ids(tile->second), std::back_inserter(prompt.ids));
    ++tile;
  }
  return prompt;
}

}  // namespace lowbit
