#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/reporter.h"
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

/// What goes to a chat template beside the messages.
class TemplateFlags {
 public:
  void declare(Options& options);
  void declare_system(Options& options);

  bool given() const { return system_ || think_.has_value() || tools_file_; }
  const std::optional<std::string>& system() const { return system_; }

  /// The result points into this object.
  ChatOptions load(const ChatTemplate& chat_template, Reporter& reporter);

 private:
  std::optional<std::string> system_;
  std::optional<bool> think_;
  std::optional<std::string> tools_file_;
  std::shared_ptr<const Json> tools_;
};

}  // namespace lowbit
