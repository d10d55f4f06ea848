#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "io/checkpoint.h"

namespace lowbit {

/// The files of a folder that say how pictures are prepared.
inline constexpr const char* kProcessorFiles[] = {"processor_config.json", "preprocessor_config.json"};

/// Where a model's vision tower would be: among a folder's tensors, in the mmproj file beside a GGUF file, or in a
/// packed file of its own within a packed file. Nothing is read until it is opened.
class TowerSource {
 public:
  /// Keeps no reference to the checkpoint.
  explicit TowerSource(const Checkpoint& model);
  /// An mmproj file that the user has named.
  explicit TowerSource(const std::filesystem::path& mmproj);

  bool has_tower() const;
  /// Nothing if there is no tower.
  std::optional<Checkpoint> open(Parts parts) const;
  bool is_named_by_user() const { return kind_ == Kind::mmproj; }
  /// An Error that says why `open` gives nothing.
  [[noreturn]] void fail_absent() const;

 private:
  enum class Kind { folder, gguf, mmproj, packed };

  Kind kind_;
  std::filesystem::path path_;
  /// Null unless this is a packed file with a tower, which lies at `offset_`.
  std::shared_ptr<const MappedFile> file_;
  size_t offset_ = 0;
  size_t size_ = 0;
};

}  // namespace lowbit
