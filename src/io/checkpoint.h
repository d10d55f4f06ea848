#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/reporter.h"
#include "io/gguf_header.h"
#include "io/json.h"
#include "io/metadata.h"
#include "io/tensor.h"

namespace lowbit {

class MappedFile;
struct OllamaManifest;
class PackedFile;
struct StoredTensor;
class TowerSource;

enum class Container { gguf, hugging_face };

/// Whether a caller needs a model's weights, or only its tokenizer, template and settings.
enum class Parts { everything, text_only };

/// The GGUF key behind Checkpoint::has_rescaled_channels.
inline constexpr const char* kRescaledChannelsKey = "lowbit.rescaled_channels";

/// A model on disk: a GGUF file (any part of a split one) or a Hugging Face folder. A packed file behaves like the GGUF
/// file or folder that it was made from, and one of Ollama's manifests like the GGUF file that it names.
/// Headers and offsets are checked on opening. Every view that it returns lives as long as the Checkpoint.
class Checkpoint {
 public:
  explicit Checkpoint(const std::filesystem::path& path, Parts parts = Parts::everything);
  /// A packed file inside another, such as an app's asset. The offset needs no alignment, and the descriptor may be
  /// closed at once.
  Checkpoint(int descriptor, uint64_t offset, uint64_t length);
  /// A packed file that is mapped already. `name` stands for its path.
  Checkpoint(MappedFile packed, std::string_view name);
  /// A whole GGUF file in memory, which must outlive this. `name` stands for its path.
  Checkpoint(std::span<const std::byte> gguf, std::string_view name);
  /// The parts of a split GGUF file in memory, in order. They must outlive the Checkpoint.
  Checkpoint(std::span<const std::span<const std::byte>> gguf_parts, std::string_view name, Parts parts);
  Checkpoint(Checkpoint&&) noexcept;
  Checkpoint& operator=(Checkpoint&&) noexcept;
  ~Checkpoint();

  /// The GGUF file or the folder that the given path led to.
  const std::filesystem::path& path() const;
  Container container() const;
  /// "owner/name" for a folder in the Hugging Face cache, and else the folder's name. A packed file has the name of the
  /// folder that it was made from, or failing that its own.
  std::string source_name() const;

  /// Null unless the given path was that of a manifest in Ollama's store.
  const OllamaManifest* ollama_manifest() const;

  /// Whether `lowbit quantize` has moved scales between the model's norms and matrices.
  bool has_rescaled_channels() const;

  /// Empty for a folder.
  const Metadata& metadata() const;

  /// The header of each GGUF file as it was written, in the order of the parts. Empty for a folder.
  std::span<const GgufHeader> gguf_headers() const;

  /// The names from `folder_files` that the folder has. Empty for GGUF.
  std::vector<std::string> file_names() const;
  /// A file of the folder, such as "tokenizer.model". Nothing if it is absent, and always nothing for GGUF.
  std::optional<std::string> read_bytes(std::string_view file_name) const;
  /// `read_bytes`, passed through decode_text.
  std::optional<std::string> read_text(std::string_view file_name) const;
  /// `read_text`, parsed; JSON null if the file is absent. Its "added_tokens_decoder", if any, is left empty.
  Json read_json(std::string_view file_name) const;

  /// Empty with Parts::text_only.
  std::span<const Tensor> tensors() const;
  const Tensor* find_tensor(std::string_view name) const;

  /// Null unless this is a packed file. Its matrices have no `bytes`: `stored` says where their tiles are.
  const PackedFile* packed() const;
  /// How one of `tensors` is stored. Null unless this is a packed file.
  const StoredTensor* stored(const Tensor& tensor) const;

  /// The file that has a tensor's bytes, which stays mapped while the result lives. Null for a packed file or for
  /// memory.
  std::shared_ptr<const MappedFile> file_of(const Tensor& tensor) const;

  /// Where the model's vision tower would be.
  TowerSource tower_source() const;
  /// For a tower that is not where this checkpoint would have it.
  void set_tower_source(const TowerSource& source);

  /// Takes the pages under some of a tensor's bytes out of this process's memory. They stay readable. Thread-safe.
  void release(std::span<const std::byte> bytes) const;

  /// Call this before reading weights: an Error if they do not match their checksums, which only packed files have.
  void verify_weights(Reporter& reporter) const;
  /// Call this after reading weights: an Error if a file has been written to since it was opened.
  void expect_unchanged() const;

 private:
  struct Contents;
  std::shared_ptr<Contents> contents_;
};

}  // namespace lowbit
