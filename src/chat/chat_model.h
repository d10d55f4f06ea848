#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "chat/reply_parser.h"
#include "chat/request.h"
#include "chat/tool_support.h"
#include "engine/model_text.h"

namespace lowbit {

/// Is told an estimate of the bytes that a grammar takes while it is compiled. It may throw to end that.
using WatchMemory = std::function<void(size_t bytes)>;

/// All that it takes to generate and read the replies to a request.
struct PreparedChat {
  Prompt prompt;
  GenerationOptions options;
  std::shared_ptr<const ReplyLayout> layout{};
  /// What the schemas have that the grammar does not enforce.
  std::vector<std::string> warnings{};

  /// For the reply with this number. With a seed in `options`, its calls get the same ids each time.
  ReplyParser parser(size_t choice = 0) const;
  /// Parses a whole reply.
  ChatReply parse(std::string_view text, size_t choice = 0) const;
};

/// For a prompt without a template. The reply goes on from its text, and has no reasoning or calls.
PreparedChat prepare_raw(const ModelText& text, Prompt prompt, GenerationOptions options,
                         const std::optional<ReplySchema>& schema, bool admits_unlisted = false,
                         const WatchMemory& watch_memory = {});

/// A model's way to chat: its template, its dialect and its markers of reasoning. Thread-safe. The ModelText must
/// outlive it.
class ChatModel {
 public:
  static constexpr size_t kMostTools = 512;

  /// An Error if the model has no chat template.
  explicit ChatModel(const ModelText& text);

  Prompt prompt(const ChatRequest& request) const;
  /// `options` gain the grammar and the pictures. A fault in the request is an Error.
  PreparedChat prepare(const ChatRequest& request, GenerationOptions options,
                       const WatchMemory& watch_memory = {}) const;

  const ModelText& text() const { return text_; }
  const ChatTemplate& chat_template() const { return template_; }
  const ReplyFrame& frame() const { return frame_; }
  /// Whether its template or vocabulary has markers of reasoning. If not, `frame` has the most common ones.
  bool is_known_to_think() const { return is_known_to_think_; }
  const ToolSupport& tool_support() const;

 private:
  Prompt prompt(const ChatRequest& request, std::vector<std::shared_ptr<const Picture>>& pictures) const;
  Thinking thinking_after(std::string_view prompt, const ChatRequest& request) const;
  /// Fills the layout's calls, and returns the schema of each tool's arguments.
  std::vector<ReplySchema> plan_calls(const ChatRequest& request, ReplyLayout& layout) const;
  /// Sets the chat's constraint and its warnings, if the request has a schema or tools.
  void constrain(const ChatRequest& request, ReplyLayout& layout, const WatchMemory& watch_memory,
                 PreparedChat& chat) const;

  const ModelText& text_;
  const ChatTemplate& template_;
  ReplyFrame frame_;
  bool is_known_to_think_;
  mutable std::once_flag has_tool_support_;
  mutable ToolSupport tool_support_;
};

}  // namespace lowbit
