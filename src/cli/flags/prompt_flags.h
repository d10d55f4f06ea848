#pragma once

#include <optional>
#include <string>

#include "base/reporter.h"
#include "chat/request.h"
#include "cli/options.h"
#include "text/chat_template.h"

namespace lowbit {

/// Where a prompt's text comes from.
struct TextFlags {
  enum class EmptyFile { allowed, refused };

  void declare(Options& options);

  bool given() const { return prompt || file; }
  /// -p as it is, then -f, with a blank line between them.
  std::string read(EmptyFile empty_file) const;

  std::optional<std::string> prompt;
  std::optional<std::string> file;
};

/// The file "-" is standard input.
std::string read_text_argument(const std::string& file);
Json read_json_argument(const std::string& file);

/// --chat-template-file.
class TemplateFileFlag {
 public:
  void declare(Options& options);
  bool given() const { return file_.has_value(); }
  /// The file's text, which replaces the model's own template. Nothing without the flag.
  std::optional<std::string> read() const;

 private:
  std::optional<std::string> file_;
};

/// What goes to a chat template beside the messages.
class TemplateFlags {
 public:
  void declare(Options& options);
  void declare_system(Options& options);
  bool given() const { return system_ || think_.has_value() || tools_file_ || template_file.given(); }

  /// A request whose only message is the system prompt, if there is one.
  ChatRequest request(const ChatTemplate& chat_template, Reporter& reporter) const;

  TemplateFileFlag template_file;

 private:
  std::optional<std::string> system_;
  std::optional<bool> think_;
  std::optional<std::string> tools_file_;
};

/// --unlisted-properties.
void declare_unlisted_properties(Options& options, bool& admits_unlisted);

}  // namespace lowbit
