#pragma once

#include <filesystem>
#include <system_error>

#include "os/file.h"

namespace lowbit {

/// A new file or folder named lowbit-XXXXXXXX.partial, for output that is not complete. It is removed with this object
/// unless `rename_to` has given it its real name. Its owner holds it open, so other processes can tell it from
/// one left by a killed process.
class PartialOutput {
 public:
  enum class Kind { file, folder };

  /// Also removes what killed processes left in `parent`. Errors name the `output` that it is for.
  PartialOutput(Kind kind, const std::filesystem::path& parent, std::filesystem::path output);
  ~PartialOutput();
  PartialOutput(const PartialOutput&) = delete;
  PartialOutput& operator=(const PartialOutput&) = delete;

  const std::filesystem::path& path() const { return path_; }
  /// Open for writing, if this is a file.
  const os::File& file() const { return file_; }

  void rename_to(const std::filesystem::path& target);

  /// Throws "cannot write OUTPUT", with the cause.
  [[noreturn]] void fail_to_write(std::error_code error) const;

 private:
  std::filesystem::path output_;
  std::filesystem::path path_;
  os::File file_;
};

/// Whether the path has the name of a PartialOutput. The file itself is not examined.
bool is_partial_output(const std::filesystem::path& path);

/// Removes the partial outputs in `folder` whose process has died.
void remove_abandoned_partials(const std::filesystem::path& folder);

/// For a process that is about to be ended by a signal: removes its partial outputs. From then on, a thread that
/// creates, renames or removes one waits forever. Not async-signal-safe.
void discard_partials_for_exit();

}  // namespace lowbit
