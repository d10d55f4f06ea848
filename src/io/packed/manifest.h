#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/checkpoint.h"
#include "layout/layout.h"

// What a packed file holds, as docs/internals/packed-file.md specifies it. Every `blob` is an index into
// Manifest::blobs.
namespace lowbit {

inline constexpr uint32_t kPackedVersion = 1;
inline constexpr std::string_view kPackedArchitecture = "lowbit";
inline constexpr std::string_view kVersionKey = "lowbit.version";
inline constexpr std::string_view kHeaderChecksumKey = "lowbit.header_xxh3";
inline constexpr std::string_view kManifestKey = "lowbit.manifest";
/// ggml's I8.
inline constexpr uint32_t kBlobType = 24;

/// The contents of one GGUF tensor: `size` bytes and then zeros. The checksum covers both.
struct Blob {
  size_t size = 0;
  uint64_t checksum = 0;
};

/// Consecutive rows of a source tensor, in tiles.
struct StoredMatrix {
  size_t first_row = 0;
  size_t rows = 0;
  /// If not 0, the source has heads of this many rows whose RoPE pairs are neighbours; here they are half a head apart.
  size_t interleaved_head = 0;
  const Format* format = nullptr;
  Layout layout{};
  size_t blob = 0;

  friend bool operator==(const StoredMatrix&, const StoredMatrix&) = default;
};

/// A tensor of the source. Format and checksum are those of its bytes there.
struct StoredTensor {
  std::string name;
  std::vector<size_t> shape;
  const Format* format = nullptr;
  uint64_t checksum = 0;
  /// None, or all of its rows in order and in one format.
  std::vector<StoredMatrix> matrices{};
  /// The blob with the bytes that no matrix holds: all of a vector, or whatever follows the last row.
  std::optional<size_t> verbatim{};

  const Format& running_format() const { return matrices.empty() ? *format : *matrices.front().format; }
};

/// A text file of a folder, or the header of a GGUF file.
struct StoredFile {
  std::string name;
  size_t blob = 0;
  /// Of the whole file.
  size_t source_size = 0;
};

struct StoredTokenizer {
  size_t version = 0;
  size_t blob = 0;
};

struct Manifest {
  Container container = Container::gguf;
  std::string target;
  std::vector<StoredFile> files;
  std::vector<StoredTensor> tensors;
  std::optional<StoredTokenizer> tokenizer;
  /// Of a folder: its Checkpoint::source_name.
  std::optional<std::string> name;
  bool has_rescaled_channels = false;
  std::vector<Blob> blobs;
  /// The blob of the vision tower, which is a packed file of its own.
  std::optional<size_t> tower;
};

/// Its length does not depend on the checksums.
std::string write_manifest(const Manifest& manifest);

/// An Error if it is not JSON, or is past the limit on its size.
Json parse_manifest(std::string_view json, std::string_view origin);

/// Refuses what it does not know by name, and checks that every shape fits its blob.
Manifest read_manifest(std::string_view json, std::string_view origin);

[[noreturn]] void fail_damaged(std::string_view origin, std::string_view fault);

}  // namespace lowbit
