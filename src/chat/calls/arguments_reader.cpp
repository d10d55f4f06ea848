#include "chat/calls/arguments_reader.h"

#include <algorithm>
#include <array>
#include <utility>

#include <nlohmann/json.hpp>

#include "chat/calls/pattern.h"
#include "text/partial_match.h"

namespace lowbit {
namespace {

/// Whether a text may be the start of a value that is not a string.
bool may_start_other_value(std::string_view text) {
  const auto starts_like = [&](std::string_view word) { return word.starts_with(text.substr(0, word.size())); };
  return text.find_first_of("{[-0123456789") == 0 ||
         std::ranges::any_of(std::array{"true", "false", "null", "True", "False", "None"}, starts_like);
}

std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.substr(0, text.size() - (text.ends_with(suffix) ? suffix.size() : 0));
}

}  // namespace

ArgumentsReader::ArgumentsReader(const ArgumentSyntax& syntax, const PropertyTypes* types)
    : syntax_(syntax),
      types_(types),
      stage_(syntax.members != nullptr ? Stage::name : Stage::value),
      value_(syntax.notation) {}

ReadState ArgumentsReader::read(std::string_view& text, std::string& json, bool is_last_text) {
  while (advance(text, json, is_last_text)) {
  }
  return stage_ == Stage::done ? ReadState::done : stage_ == Stage::failed ? ReadState::failed : ReadState::needs_more;
}

bool ArgumentsReader::advance(std::string_view& text, std::string& json, bool is_last_text) {
  switch (stage_) {
    case Stage::name:
      return read_name(text, json);
    case Stage::padding:
      return read_padding(text, json);
    case Stage::undecided:
      return decide_type(text, json, is_last_text);
    case Stage::bare_string:
      return read_bare_string(text, json);
    case Stage::value: {
      const ReadState state = value_.read(text, json);
      if (state == ReadState::failed) stage_ = Stage::failed;
      if (state == ReadState::done) stage_ = syntax_.members != nullptr ? Stage::value_end : Stage::done;
      return state == ReadState::done;
    }
    case Stage::value_end:
      return read_value_end(text);
    default:
      return false;
  }
}

bool ArgumentsReader::read_name(std::string_view& text, std::string& json) {
  const MemberSyntax& members = *syntax_.members;
  const auto match_with = [&](std::string_view after_name) {
    const std::string pattern = std::string(has_member_ ? members.separator : "")
                                    .append(members.before_name)
                                    .append("$name")
                                    .append(after_name);
    return match_pattern(pattern, text, {types_->names(), true});
  };
  PatternMatch match = match_with(members.after_name);
  if (!members.after_name_of_other.empty()) {
    is_marked_as_string_ = match.length.has_value();
    if (!match.length && !match.is_open) match = match_with(members.after_name_of_other);
  }
  if (match.is_open) return false;
  if (!match.length) {
    json += has_member_ ? "}" : "{}";
    stage_ = Stage::done;
    return false;
  }
  name_ = match.name;
  text.remove_prefix(*match.length);
  json += std::exchange(has_member_, true) ? ", \"" : "{\"";
  append_escaped(name_, json);
  json += "\": ";
  stage_ = Stage::padding;
  return true;
}

bool ArgumentsReader::read_padding(std::string_view& text, std::string& json) {
  const MemberSyntax& members = *syntax_.members;
  if (text.size() < members.padding.size()) return false;
  if (text.starts_with(members.padding)) text.remove_prefix(members.padding.size());
  const bool may_be_bare = !members.value_end.empty() && types_->may_be_string(name_);
  if (!may_be_bare || !types_->may_be_other(name_)) {
    begin_value(may_be_bare, json);
  } else if (is_marked_as_string_) {
    begin_value(*is_marked_as_string_, json);
  } else {
    stage_ = Stage::undecided;
  }
  return true;
}

bool ArgumentsReader::decide_type(std::string_view text, std::string& json, bool is_last_text) {
  const std::optional<bool> is_other = may_start_other_value(text) ? starts_with_other_value(text) : false;
  if (!is_other && !is_last_text) return false;
  begin_value(!is_other.value_or(false), json);
  return true;
}

// The value is read before its end is looked for, since a string inside it may hold the same marker.
std::optional<bool> ArgumentsReader::starts_with_other_value(std::string_view text) const {
  const MemberSyntax& members = *syntax_.members;
  if (text.find(members.value_end) == std::string_view::npos) return std::nullopt;
  std::string json;
  const ReadState state = ValueReader(syntax_.notation).read(text, json);
  if (state == ReadState::needs_more) return std::nullopt;
  const std::string end = std::string(members.padding).append(members.value_end);
  if (state == ReadState::failed || !end.starts_with(text.substr(0, end.size()))) return false;
  if (text.size() < end.size()) return std::nullopt;
  try {
    return types_->accepts(name_, parse_json(json, "an argument"));
  } catch (const Error&) {
    return false;
  }
}

void ArgumentsReader::begin_value(bool is_bare_string, std::string& json) {
  stage_ = is_bare_string ? Stage::bare_string : Stage::value;
  value_ = ValueReader(syntax_.notation);
  if (is_bare_string) json += '"';
}

bool ArgumentsReader::read_bare_string(std::string_view& text, std::string& json) {
  const MemberSyntax& members = *syntax_.members;
  const size_t end = text.find(members.value_end);
  const bool has_ended = end != std::string_view::npos;
  const std::string_view part =
      without_suffix(text.substr(0, has_ended ? end : partial_match(text, members.value_end)), members.padding);
  append_escaped(part, json);
  text.remove_prefix(part.size());
  if (!has_ended) return false;
  json += '"';
  stage_ = Stage::value_end;
  return true;
}

bool ArgumentsReader::read_value_end(std::string_view& text) {
  const std::string_view marker = syntax_.members->value_end;
  const PatternMatch match = match_pattern(marker.empty() ? "" : std::string("~").append(marker), text);
  if (match.is_open) return false;
  text.remove_prefix(match.length.value_or(0));
  stage_ = match.length ? Stage::name : Stage::failed;
  return true;
}

}  // namespace lowbit
