#include "chat/reply_parser.h"

#include <algorithm>

#include "chat/random_id.h"
#include "text/partial_match.h"

namespace lowbit {
namespace {

/// Mistral's templates take no other length.
constexpr size_t kCallIdLength = 9;

size_t indent_of(std::string_view text) {
  return std::min(text.size(), text.find_first_not_of(kWhitespace));
}

size_t trimmed_size(std::string_view text) {
  return text.find_last_not_of(kWhitespace) + 1;
}

}  // namespace

ReplyParser::ReplyParser(std::shared_ptr<const ReplyLayout> layout, uint64_t seed)
    : layout_(std::move(layout)), random_(seed), markers_(layout_->frame.framing), stage_(Stage::start) {
  if (!markers_.empty()) markers_.push_back(layout_->frame.thinking_opener);
  for (const CallForm& form : layout_->forms) {
    if (!form.marker.empty()) markers_.push_back(form.marker);
  }
  for (const std::string_view marker : markers_) first_bytes_of_markers_ += marker.front();
  if (layout_->thinking == Thinking::has_begun) {
    enter(Stage::reasoning, !layout_->continues_text);
  } else if (layout_->continues_text) {
    enter(layout_->text_is_value ? Stage::value : Stage::text);
  } else if (layout_->thinking == Thinking::is_over) {
    enter(Stage::text_start);
  }
}

std::vector<ChatEvent> ReplyParser::push(std::string_view text) {
  rest_ = held_ += text;
  while (advance()) {
  }
  held_.erase(0, held_.size() - rest_.size());
  return std::exchange(events_, {});
}

std::vector<ChatEvent> ReplyParser::finish(std::string_view text) {
  is_at_end_ = true;
  return push(text);
}

bool ReplyParser::advance() {
  if (drops_whitespace_) rest_.remove_prefix(indent_of(rest_));
  drops_whitespace_ = drops_whitespace_ && rest_.empty();
  switch (stage_) {
    case Stage::start:
      return read_start();
    case Stage::reasoning:
      return read_reasoning();
    case Stage::text_start:
      return read_text_start();
    case Stage::text:
      return read_text();
    case Stage::value:
      pass_text(rest_.size());
      return false;
    case Stage::first_call:
      return read_first_call();
    case Stage::arguments:
    case Stage::unreadable_arguments:
      return read_arguments();
    case Stage::after_arguments:
      return read_after_arguments();
    case Stage::after_untagged_calls:
      return read_after_untagged_calls();
  }
  return false;
}

bool ReplyParser::read_start() {
  const std::string_view opener = layout_->frame.thinking_opener;
  const std::string_view text = rest_.substr(indent_of(rest_));
  if (text.starts_with(opener)) {
    rest_ = text.substr(opener.size());
    return enter(Stage::reasoning, true);
  }
  return (is_at_end_ || !opener.starts_with(text)) && enter(Stage::text_start);
}

bool ReplyParser::read_reasoning() {
  const std::string_view closer = layout_->frame.thinking_closer;
  const size_t end = rest_.find(closer);
  if (end == std::string_view::npos) {
    pass_reasoning(is_at_end_ ? rest_.size() : trimmed_size(rest_.substr(0, partial_match(rest_, closer))));
    return false;
  }
  pass_reasoning(trimmed_size(rest_.substr(0, end)));
  rest_.remove_prefix(rest_.find(closer) + closer.size());
  return enter(Stage::text_start, true);
}

bool ReplyParser::read_text_start() {
  live_forms_.clear();
  for (const CallForm& form : layout_->forms) {
    if (form.marker.empty()) live_forms_.push_back(&form);
  }
  const size_t indent = indent_of(rest_);
  const PatternMatch head = match_forms(&CallForm::before_first, rest_.substr(indent));
  if (head.is_open) return false;
  if (!head.length) return enter(Stage::text, drops_whitespace_);
  take_call_text(indent);
  begin_call(head);
  return true;
}

bool ReplyParser::read_text() {
  if (layout_->text_is_value) {
    const std::string_view text = rest_.substr(indent_of(rest_));
    const auto may_be_here = [&](std::string_view marker) { return marker.starts_with(text.substr(0, marker.size())); };
    if (std::ranges::none_of(markers_, may_be_here)) return enter(Stage::value, drops_whitespace_);
  }
  size_t at = rest_.find_first_of(first_bytes_of_markers_);
  for (; at != std::string_view::npos; at = rest_.find_first_of(first_bytes_of_markers_, at + 1)) {
    const std::string_view text = rest_.substr(at);
    const auto may_follow = [&](std::string_view marker) {
      return marker.size() > text.size() && marker.starts_with(text);
    };
    if (!is_at_end_ && std::ranges::any_of(markers_, may_follow)) break;
    std::string_view found;
    for (const std::string_view marker : markers_) {
      if (marker.size() > found.size() && text.starts_with(marker)) found = marker;
    }
    if (found.empty()) continue;

    pass_text(trimmed_size(rest_.substr(0, at)));
    live_forms_.clear();
    for (const CallForm& form : layout_->forms) {
      if (form.marker == found) live_forms_.push_back(&form);
    }
    take_call_text(rest_.size() - text.size() + found.size());
    if (!live_forms_.empty()) return enter(Stage::first_call);
    call_text_.clear();
    is_between_texts_ = has_text_;
    return found == layout_->frame.thinking_opener ? enter(Stage::reasoning, true) : true;
  }
  pass_text(is_at_end_ || markers_.empty() ? rest_.size() : trimmed_size(rest_.substr(0, at)));
  return false;
}

bool ReplyParser::read_first_call() {
  const PatternMatch head = match_forms(&CallForm::before_first, rest_);
  if (head.is_open) return false;
  if (head.length) {
    begin_call(head);
    return true;
  }
  events_.emplace_back(TextDelta{std::exchange(call_text_, {})});
  return enter(Stage::text);
}

void ReplyParser::begin_call(const PatternMatch& head) {
  const auto tool = static_cast<size_t>(std::ranges::find(layout_->tools, head.name) - layout_->tools.begin());
  arguments_.emplace(*live_forms_.front()->arguments, layout_->types.empty() ? nullptr : &layout_->types[tool]);
  emit_for_call(CallStarted{random_id(kCallIdLength, random_), std::string(head.name)});
  take_call_text(*head.length);
  enter(Stage::arguments);
}

// Under the grammar, arguments can be unreadable only by nesting too deep. All the rest then belongs to a cut call.
bool ReplyParser::read_arguments() {
  ReadState state = ReadState::failed;
  if (stage_ == Stage::arguments) {
    std::string json;
    std::string_view unread = rest_;
    state = arguments_->read(unread, json, is_at_end_);
    take_call_text(rest_.size() - unread.size());
    if (!json.empty()) emit_for_call(CallArguments{std::move(json)});
  }
  if (state == ReadState::done) {
    emit_for_call(CallEnded{});
    if (!is_untagged()) call_text_.clear();
    return enter(Stage::after_arguments);
  }
  if (state == ReadState::failed) stage_ = Stage::unreadable_arguments;
  if (!is_at_end_) return false;
  take_call_text(rest_.size());
  if (is_untagged()) {
    drop_untagged_calls();
  } else {
    events_.emplace_back(CallCut{std::exchange(call_text_, {})});
  }
  return enter(Stage::text);
}

bool ReplyParser::read_after_arguments() {
  if (layout_->may_call_several) {
    const PatternMatch head = match_forms(&CallForm::between, rest_);
    if (head.is_open) return false;
    if (head.length) {
      begin_call(head);
      return true;
    }
  }
  const PatternMatch end = match_forms(&CallForm::after_last, rest_);
  if (end.is_open) return false;
  if (is_untagged()) {
    take_call_text(end.length.value_or(0));
    if (end.length) return enter(Stage::after_untagged_calls);
    drop_untagged_calls();
    return enter(Stage::text);
  }
  // A reply that is cut inside the markers after a whole call loses nothing but those.
  const auto is_cut = [&](const CallForm* form) { return match_pattern(form->after_last(), rest_).is_open; };
  rest_.remove_prefix(end.length.value_or(std::ranges::any_of(live_forms_, is_cut) ? rest_.size() : 0));
  return enter(Stage::text, true);
}

bool ReplyParser::read_after_untagged_calls() {
  if (indent_of(rest_) < rest_.size()) {
    drop_untagged_calls();
  } else if (is_at_end_) {
    std::ranges::move(untagged_events_, std::back_inserter(events_));
    rest_ = {};
  } else {
    return false;
  }
  return enter(Stage::text);
}

void ReplyParser::drop_untagged_calls() {
  untagged_events_.clear();
  events_.emplace_back(TextDelta{std::exchange(call_text_, {})});
}

PatternMatch ReplyParser::match_forms(std::string (CallForm::*pattern)() const, std::string_view text) {
  PatternMatch longest;
  std::vector<const CallForm*> matching;
  for (const CallForm* form : live_forms_) {
    const PatternMatch match = match_pattern((form->*pattern)(), text, {layout_->tools});
    if (match.is_open && !is_at_end_) return {.is_open = true};
    if (!match.length || match.length < longest.length) continue;
    if (match.length > longest.length) matching.clear();
    longest = {match.length, match.name};
    matching.push_back(form);
  }
  if (longest.length) live_forms_ = std::move(matching);
  return longest;
}

bool ReplyParser::enter(Stage stage, bool drops_whitespace) {
  stage_ = stage;
  drops_whitespace_ = drops_whitespace;
  return true;
}

void ReplyParser::take_call_text(size_t bytes) {
  call_text_ += rest_.substr(0, bytes);
  rest_.remove_prefix(bytes);
}

void ReplyParser::pass_reasoning(size_t bytes) {
  if (bytes > 0) events_.emplace_back(ReasoningDelta{std::string(rest_.substr(0, bytes))});
  rest_.remove_prefix(bytes);
}

void ReplyParser::pass_text(size_t bytes) {
  if (bytes == 0) return;
  has_text_ = true;
  events_.emplace_back(
      TextDelta{(std::exchange(is_between_texts_, false) ? "\n\n" : "") + std::string(rest_.substr(0, bytes))});
  rest_.remove_prefix(bytes);
}

}  // namespace lowbit
