#include "io/gguf_header.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "io/byte_reader.h"
#include "io/foreign_file.h"
#include "io/gguf_types.h"
#include "io/printable.h"

namespace lowbit {
namespace {

constexpr uint64_t kMaxKeys = 1 << 16;
constexpr size_t kMaxNameBytes = 256;
constexpr uint32_t kMaxDimensions = 4;
constexpr int kMaxArrayDepth = 8;
constexpr int64_t kDefaultAlignment = 32;
constexpr int64_t kMaxAlignment = 1 << 30;

void check_signature(std::string_view file, std::string_view origin) {
  // A file that ends inside the signature passes here, and is reported as truncated later.
  if (!std::string_view("GGUF").starts_with(file.substr(0, 4))) refuse_foreign_model(file, origin);
}

void check_version(uint32_t version, std::string_view origin) {
  if (version == 2 || version == 3) return;
  if (version != 0 && (version & 0xFFFFFF) == 0) {
    fail("{} is a big-endian GGUF file; download the usual little-endian one", origin);
  }
  fail("{} is GGUF version {}, and only versions 2 and 3 work; download or convert the model again", origin, version);
}

uint64_t read_count(ByteReader& reader, std::string_view what, uint64_t limit) {
  const auto count = reader.read<uint64_t>();
  if (count > limit) {
    fail("{} is damaged: it claims {} {}, and the limit is {}; download it again", reader.origin(), count, what, limit);
  }
  return count;
}

void skip_values(ByteReader& reader, GgufValue type, uint64_t count, int depth) {
  switch (type) {
    case GgufValue::u8:
    case GgufValue::i8:
    case GgufValue::boolean:
      reader.take(count, 1);
      return;
    case GgufValue::u16:
    case GgufValue::i16:
      reader.take(count, 2);
      return;
    case GgufValue::u32:
    case GgufValue::i32:
    case GgufValue::f32:
      reader.take(count, 4);
      return;
    case GgufValue::u64:
    case GgufValue::i64:
    case GgufValue::f64:
      reader.take(count, 8);
      return;
    case GgufValue::string:
      reader.require(count, sizeof(uint64_t));
      for (uint64_t i = 0; i < count; ++i) reader.read_string();
      return;
    case GgufValue::array:
      if (depth == kMaxArrayDepth)
        fail("{} is damaged: its arrays nest too deeply; download it again", reader.origin());
      for (uint64_t i = 0; i < count; ++i) {
        const auto element_type = reader.read<GgufValue>();
        skip_values(reader, element_type, reader.read<uint64_t>(), depth + 1);
      }
      return;
  }
  fail("{} is damaged: a metadata value has the unknown type {}; download it again", reader.origin(),
       static_cast<uint32_t>(type));
}

void read_metadata(ByteReader& reader, uint64_t count, GgufHeader& header) {
  std::map<std::string_view, Metadata::Entry> entries;
  for (uint64_t i = 0; i < count; ++i) {
    const size_t entry_start = reader.position();
    const std::string_view key = reader.read_string();
    const auto type = reader.read<uint32_t>();
    const size_t value_start = reader.position();
    skip_values(reader, static_cast<GgufValue>(type), 1, 0);
    if (!entries.emplace(key, Metadata::Entry{type, reader.since(value_start)}).second) {
      fail("{} is damaged: the key '{}' appears twice; download it again", reader.origin(), printable(key));
    }
    header.raw_entries.push_back(reader.since(entry_start));
  }
  header.metadata = Metadata(std::move(entries));
}

GgufTensorInfo read_tensor_info(ByteReader& reader) {
  GgufTensorInfo info;
  info.name = reader.read_string();
  const auto dimensions = reader.read<uint32_t>();
  if (info.name.size() > kMaxNameBytes || dimensions > kMaxDimensions) {
    fail("{} is damaged: tensor {} has over {} dimensions or too long a name; download it again", reader.origin(),
         printable(info.name), kMaxDimensions);
  }
  for (uint32_t i = 0; i < dimensions; ++i) info.shape.push_back(reader.read<uint64_t>());
  std::reverse(info.shape.begin(), info.shape.end());
  info.type = reader.read<uint32_t>();
  info.offset = reader.read<uint64_t>();
  return info;
}

size_t alignment_of(const Metadata& metadata, std::string_view origin) {
  const int64_t alignment = metadata.integer("general.alignment").value_or(kDefaultAlignment);
  if (alignment < 1 || alignment > kMaxAlignment || !std::has_single_bit(static_cast<uint64_t>(alignment))) {
    fail("{} is damaged: general.alignment is {}, not a power of two up to 2^30; download it again", origin, alignment);
  }
  return static_cast<size_t>(alignment);
}

}  // namespace

GgufHeader read_gguf_header(std::span<const std::byte> file, std::string_view origin) {
  check_signature(as_text(file), origin);
  ByteReader reader(file, origin, kMaxGgufHeaderBytes);
  reader.take(4);
  check_version(reader.read<uint32_t>(), origin);
  const uint64_t tensor_count = read_count(reader, "tensors", kMaxGgufTensors);
  const uint64_t key_count = read_count(reader, "keys", kMaxKeys);

  GgufHeader header;
  read_metadata(reader, key_count, header);
  for (uint64_t i = 0; i < tensor_count; ++i) header.tensors.push_back(read_tensor_info(reader));
  header.bytes = reader.since(0);
  header.alignment = alignment_of(header.metadata, origin);
  return header;
}

}  // namespace lowbit
