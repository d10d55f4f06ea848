#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "chat/calls/arguments_reader.h"
#include "chat/calls/pattern.h"
#include "chat/events.h"
#include "chat/reply_layout.h"

namespace lowbit {

/// Splits a streamed reply into reasoning, text and tool calls, without the markers and the white space around them.
/// Apart from where the deltas are cut, the events do not depend on where the text was.
class ReplyParser {
 public:
  /// The ids of calls follow from `seed`.
  ReplyParser(std::shared_ptr<const ReplyLayout> layout, uint64_t seed);

  std::vector<ChatEvent> push(std::string_view text);
  /// For the last text of a reply.
  std::vector<ChatEvent> finish(std::string_view text = {});

 private:
  enum class Stage {
    start,
    reasoning,
    text_start,
    text,
    value,
    first_call,
    arguments,
    after_arguments,
    after_untagged_calls,
    unreadable_arguments
  };

  /// These parse `rest_` for one stage. They return false if they need more text.
  bool advance();
  bool read_start();
  bool read_reasoning();
  bool read_text_start();
  bool read_text();
  bool read_first_call();
  bool read_arguments();
  bool read_after_arguments();
  bool read_after_untagged_calls();

  /// The longest match of any live form's pattern. Unless it is open or absent, only the forms that give it stay live.
  PatternMatch match_forms(std::string (CallForm::*pattern)() const, std::string_view text);
  void begin_call(const PatternMatch& head);
  /// Gives up on calls that had to stand alone, whose text then is text.
  void drop_untagged_calls();
  bool enter(Stage stage, bool drops_whitespace = false);
  /// Removes some bytes from `rest_`, and keeps them as the text of the calls.
  void take_call_text(size_t bytes);
  /// These turn some bytes of `rest_` into a delta.
  void pass_reasoning(size_t bytes);
  void pass_text(size_t bytes);
  void emit_for_call(ChatEvent event) { (is_untagged() ? untagged_events_ : events_).push_back(std::move(event)); }
  bool is_untagged() const { return live_forms_.front()->must_stand_alone; }

  std::shared_ptr<const ReplyLayout> layout_;
  std::mt19937_64 random_;
  /// Those of calls and the framing, and where there is framing, the opener of more reasoning.
  std::vector<std::string_view> markers_;
  std::string first_bytes_of_markers_;

  Stage stage_;
  bool drops_whitespace_ = false;
  bool is_at_end_ = false;
  bool has_text_ = false;
  bool is_between_texts_ = false;  ///< Framing has ended one text, so the next starts a paragraph.
  std::string held_;
  std::string_view rest_;  ///< What is left of `held_`, during a push.
  std::vector<ChatEvent> events_;

  std::vector<const CallForm*> live_forms_;
  std::optional<ArgumentsReader> arguments_;
  /// The open call as it is written; for calls that must stand alone, all of them.
  std::string call_text_;
  std::vector<ChatEvent> untagged_events_;
};

}  // namespace lowbit
