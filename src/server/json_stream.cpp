#include "server/json_stream.h"

#include <utility>

#include <nlohmann/json.hpp>

#include "server/api_error.h"

namespace lowbit {

std::string unclosed(const Json& object) {
  std::string text = serialized(object);
  text.pop_back();
  return text;
}

std::string named_event(const Json& event) {
  return fmt::format("event: {}\ndata: {}\n\n", event["type"].get<std::string>(), serialized(event));
}

void JsonStream::push(std::string text) {
  parts_.push_back({std::move(text)});
}

void JsonStream::push(LazyArray array) {
  parts_.push_back({"[", std::move(array)});
  push("]");
}

void JsonStream::pop_into(std::string& output) {
  Part& part = parts_.front();
  output += part.items_read == 0 ? part.text : ",";
  if (part.items_read < part.array.size) output += serialized(part.array.item(part.items_read++));
  if (part.items_read == part.array.size) parts_.pop_front();
}

}  // namespace lowbit
