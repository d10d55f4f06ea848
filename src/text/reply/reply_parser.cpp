#include "text/reply/reply_parser.h"

#include <algorithm>
#include <utility>

#include "text/partial_match.h"

namespace lowbit {

ReplyParser::ReplyParser(const ReplyStyle& style, Thinking thinking, std::vector<std::string> tools)
    : thinking_(style.thinking),
      calls_(tools.empty() ? nullptr : style.calls),
      tools_(std::move(tools)),
      stage_(thinking == Thinking::has_begun ? Stage::reasoning : Stage::start),
      drops_whitespace_(thinking == Thinking::has_begun) {}

ReplyParts ReplyParser::push(std::string_view text) {
  held_ += text;
  ReplyParts parts;
  while (advance(parts)) {
  }
  return parts;
}

ReplyParts ReplyParser::finish(std::string_view text) {
  ReplyParts parts = push(text);
  if (stage_ == Stage::calls) held_ = extract_calls(held_, *calls_, tools_, parts.calls);
  (stage_ == Stage::reasoning ? parts.reasoning : parts.content) += std::exchange(held_, {});
  return parts;
}

bool ReplyParser::advance(ReplyParts& parts) {
  if (drops_whitespace_) held_ = std::string(unindented());
  drops_whitespace_ = drops_whitespace_ && held_.empty();
  switch (stage_) {
    case Stage::start:
      if (unindented().starts_with(thinking_.opener)) return enter(Stage::reasoning, thinking_.opener);
      return !thinking_.opener.starts_with(unindented()) && enter(Stage::content_start);
    case Stage::reasoning:
      return pass_until(thinking_.closer, parts.reasoning) && enter(Stage::content_start, thinking_.closer);
    case Stage::content_start:
      if (unindented().empty()) return false;
      return enter(calls_ != nullptr && calls_->is_bare && unindented().starts_with('{') ? Stage::calls
                                                                                         : Stage::content);
    case Stage::content:
      if (calls_ != nullptr) return pass_until(calls_->opener, parts.content) && enter(Stage::calls);
      parts.content += std::exchange(held_, {});
      return false;
    case Stage::calls:
      break;
  }
  return false;
}

bool ReplyParser::enter(Stage stage, std::string_view marker) {
  stage_ = stage;
  if (!marker.empty()) {
    held_.erase(0, held_.find(marker) + marker.size());
    drops_whitespace_ = true;
  }
  return true;
}

bool ReplyParser::pass_until(std::string_view marker, std::string& part) {
  const std::string_view text = held_;
  size_t end = text.find(marker);
  const bool is_found = end != std::string_view::npos;
  if (!is_found) end = partial_match(text, marker);
  end = text.substr(0, end).find_last_not_of(kWhitespace) + 1;
  part += text.substr(0, end);
  held_.erase(0, end);
  return is_found;
}

std::string_view ReplyParser::unindented() const {
  return std::string_view(held_).substr(std::min(held_.size(), held_.find_first_not_of(kWhitespace)));
}

}  // namespace lowbit
