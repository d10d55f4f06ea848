#include "chat/calls/value_reader.h"

#include <cstdint>

#include <fmt/format.h>

#include "chat/calls/pattern.h"
#include "text/partial_match.h"

namespace lowbit {

namespace {

/// Well within what parse_json takes, so that the call can come back inside a request.
constexpr size_t kMaxArgumentDepth = 100;

}  // namespace

void append_escaped(std::string_view bytes, std::string& json) {
  for (const char byte : bytes) {
    if (const size_t at = std::string_view("\"\\\n\r\t").find(byte); at != std::string_view::npos) {
      json += {'\\', "\"\\nrt"[at]};
    } else if (static_cast<uint8_t>(byte) < 0x20) {
      json += fmt::format("\\u{:04x}", static_cast<uint8_t>(byte));
    } else {
      json += byte;
    }
  }
}

ReadState ValueReader::read(std::string_view& text, std::string& json) {
  while (!text.empty()) {
    const char next = text.front();
    if (quote_ != 0) {
      if (!(quote_ == kRaw ? read_raw_string(text, json) : read_quoted_string(text, json))) break;
      quote_ = 0;
      json += '"';
    } else if (!raw_quote_.empty() && raw_quote_.starts_with(text.substr(0, raw_quote_.size()))) {
      if (text.size() < raw_quote_.size()) break;
      text.remove_prefix(raw_quote_.size());
      quote_ = kRaw;
      json += '"';
    } else if (is_word({&next, 1})) {
      if (!read_word(text, json)) break;
    } else {
      if (!read_punctuation(next, json)) return ReadState::failed;
      text.remove_prefix(1);
    }
    if (quote_ == 0 && open_brackets_.empty()) return ReadState::done;
  }
  return ReadState::needs_more;
}

bool ValueReader::read_raw_string(std::string_view& text, std::string& json) {
  const size_t end = text.find(raw_quote_);
  const bool has_ended = end != std::string_view::npos;
  const size_t length = has_ended ? end : partial_match(text, raw_quote_);
  append_escaped(text.substr(0, length), json);
  text.remove_prefix(length + (has_ended ? raw_quote_.size() : 0));
  return has_ended;
}

bool ValueReader::read_quoted_string(std::string_view& text, std::string& json) {
  while (!text.empty() && text != "\\") {
    const std::string_view spelled = text.substr(0, text.front() == '\\' ? 2 : 1);
    text.remove_prefix(spelled.size());
    if (spelled.front() == quote_) return true;
    if (spelled == "\\'") {
      json += '\'';
    } else if (spelled.size() == 2 && std::string_view(R"("\/bfnrtu)").find(spelled[1]) != std::string_view::npos) {
      json += spelled;
    } else {
      append_escaped(spelled, json);
    }
  }
  return false;
}

bool ValueReader::read_word(std::string_view& text, std::string& json) {
  const size_t end = text.find_first_not_of(kWordCharacters);
  if (end == std::string_view::npos) return false;
  const std::string_view word = text.substr(0, end);
  text.remove_prefix(end);
  if (expects_name_) {
    json += fmt::format("\"{}\"", word);
  } else {
    json += word == "None" ? "null" : word == "True" ? "true" : word == "False" ? "false" : word;
  }
  return true;
}

bool ValueReader::read_punctuation(char character, std::string& json) {
  if (character == '"' || character == '\'') {
    quote_ = character;
    json += '"';
    return true;
  }
  if (character == '{' || character == '[') {
    if (open_brackets_.size() == kMaxArgumentDepth) return false;
    open_brackets_ += character;
  } else {
    if (open_brackets_.empty()) return false;
    const bool closes = character == (open_brackets_.back() == '{' ? '}' : ']');
    const bool separates =
        character == ',' || character == ':' || kWhitespace.find(character) != std::string_view::npos;
    if (!closes && !separates) return false;
    if (closes) open_brackets_.pop_back();
  }
  if (kWhitespace.find(character) == std::string_view::npos) {
    expects_name_ = (character == '{' || character == ',') && open_brackets_.back() == '{';
  }
  json += character;
  return true;
}

}  // namespace lowbit
