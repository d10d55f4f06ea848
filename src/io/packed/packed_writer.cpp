#include "io/packed/packed_writer.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "base/checksum.h"
#include "base/memory.h"
#include "io/gguf_writer.h"
#include "io/packed/packed_file.h"

namespace lowbit {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHvxVector = 128;
constexpr size_t kPage = size_t{16} << 10;
/// Padding then adds at most a 64th to the file.
constexpr size_t kSmallestOnPage = 64 * kPage;

}  // namespace

size_t PackedWriter::add(std::string name, size_t size, Producer produce) {
  entries_.push_back({std::move(name), size, std::move(produce)});
  return entries_.size() - 1;
}

size_t PackedWriter::add(std::string name, std::span<const std::byte> bytes) {
  return add(std::move(name), bytes.size(), [bytes](const ByteSink& sink) { sink(bytes); });
}

/// GGUF has one alignment for all tensors, so each blob is lengthened up to where the next should start.
std::vector<size_t> PackedWriter::padded_sizes(size_t data_offset) const {
  std::vector<size_t> sizes;
  size_t start = data_offset;
  for (size_t index = 0; index < entries_.size(); ++index) {
    const bool next_is_large = index + 1 < entries_.size() && entries_[index + 1].size >= kSmallestOnPage;
    const size_t end = round_up(start + std::max<size_t>(entries_[index].size, 1), next_is_large ? kPage : kHvxVector);
    sizes.push_back(end - std::exchange(start, end));
  }
  return sizes;
}

std::string PackedWriter::header(const Manifest& manifest, const std::vector<size_t>& sizes) const {
  GgufWriter gguf(kCacheLine);
  gguf.add_string("general.architecture", kPackedArchitecture);
  gguf.add_u32("general.alignment", kCacheLine);
  gguf.add_u32(kVersionKey, kPackedVersion);
  gguf.add_u64(kHeaderChecksumKey, 0);
  gguf.add_string(kManifestKey, write_manifest(manifest));
  for (size_t i = 0; i < entries_.size(); ++i) gguf.add_tensor(entries_[i].name, {sizes[i]}, kBlobType, sizes[i]);

  std::string text = gguf.header();
  const auto bytes = std::as_bytes(std::span(text));
  const HeaderChecksum checksum = header_checksum(bytes, read_gguf_header(bytes, "the packed file"));
  std::memcpy(&text[checksum.offset], &checksum.value, sizeof checksum.value);
  return text;
}

size_t PackedWriter::file_size(Manifest manifest) const {
  for (const Entry& entry : entries_) manifest.blobs.push_back({entry.size});
  const size_t start = header(manifest, padded_sizes(0)).size();
  const std::vector<size_t> sizes = padded_sizes(start);
  return std::accumulate(sizes.begin(), sizes.end(), start);
}

size_t PackedWriter::write(const std::filesystem::path& path, Manifest& manifest) const {
  for (const Entry& entry : entries_) manifest.blobs.push_back({entry.size});
  // What could not be read back is refused before the work.
  parse_manifest(write_manifest(manifest), path.string());
  // The header's length depends on neither the padding nor the checksums.
  size_t total = header(manifest, padded_sizes(0)).size();
  const std::vector<size_t> sizes = padded_sizes(total);

  AtomicFile file(path);
  file.write(std::string(total, '\0'));
  for (size_t index = 0; index < entries_.size(); ++index) {
    Checksum checksum;
    const ByteSink sink = [&](std::span<const std::byte> bytes) {
      checksum.add(bytes);
      file.write(bytes);
    };
    entries_[index].produce(sink);
    sink(std::vector<std::byte>(sizes[index] - entries_[index].size));
    manifest.blobs[index].checksum = checksum.value();
    total += sizes[index];
  }
  file.rewind();
  file.write(header(manifest, sizes));
  file.commit();
  return total;
}

}  // namespace lowbit
