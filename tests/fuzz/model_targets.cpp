// Sizes, offsets and checksums would stop nearly every mutant at the first check. So an input with sections is put
// together into a file in which those are right, and only one without is read as it stands.

#include <algorithm>
#include <cstring>

#include <nlohmann/json.hpp>

#include "base/checksum.h"
#include "base/error.h"
#include "base/memory.h"
#include "fuzz/harness.h"
#include "fuzz/targets.h"
#include "fuzz/usage.h"
#include "io/gguf_name_parts.h"
#include "io/gguf_writer.h"
#include "io/importance_matrix.h"
#include "io/packed/packed_file.h"
#include "io/safetensors.h"
#include "io/weight_files.h"

namespace lowbit::fuzz {
namespace {

std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

size_t whole(const Json& number) {
  return number.get_ref<const Json::number_unsigned_t&>();
}

size_t values_in(const std::vector<size_t>& shape) {
  return count_values({"", "", nullptr, shape, {}}, "the input");
}

std::string assemble_gguf(std::string_view header_bytes, std::string_view pattern) {
  const GgufHeader header = read_gguf_header(bytes_of(header_bytes), "the input");
  if (header.alignment > 4096) fail("too large to be worth making");
  GgufWriter writer(header.alignment);
  for (const auto entry : header.raw_entries) writer.add_raw(entry);
  size_t total = 0;
  for (const GgufTensorInfo& info : header.tensors) {
    const Format* format = find_gguf_format(info.type);
    const size_t size = format ? format->bytes_for(values_in(info.shape)) + format->tensor_trailer_bytes : 1;
    writer.add_tensor(info.name, info.shape, info.type, size);
    total += header.padded(size);
  }
  return writer.header() + filled(total, pattern);
}

std::string assemble_safetensors(std::string_view header_text, std::string_view pattern) {
  Json header = parse_json(header_text, "the input");
  size_t total = 0;
  try {
    for (Json& entry : header) {
      if (!entry.contains("shape")) continue;
      const size_t value_bytes = entry["dtype"] == "F32" ? 4 : entry["dtype"] == "U8" ? 1 : 2;
      std::vector<size_t> shape;
      for (const Json& size : entry["shape"]) shape.push_back(whole(size));
      const size_t size = values_in(shape) * value_bytes;
      entry["data_offsets"] = {total, total + size};
      total += size;
    }
  } catch (const Json::exception&) {
    total = 0;
  }
  const std::string text = header.dump();
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + filled(total, pattern);
}

/// Gives each matrix the encoding of its format, and its blob the size of its tiles.
void fit_matrices(Json& manifest) {
  for (Json& tensor : manifest.at("tensors")) {
    if (!tensor.contains("matrices")) continue;
    for (Json& matrix : tensor.at("matrices")) {
      const auto is_named = [&](const Format* format) { return matrix.at("format") == std::string(format->name); };
      const auto format = std::ranges::find_if(readable_formats(), is_named);
      const size_t tile_rows = whole(matrix.at("tile_rows"));
      if (format == readable_formats().end() || tile_rows == 0) continue;
      matrix["encoding"] = (*format)->encoding->name;
      manifest.at("blobs").at(whole(matrix.at("blob")))["size"] =
          Layout{(*format)->encoding, tile_rows}.bytes(whole(matrix.at("rows")), whole(tensor.at("shape").at(1)));
    }
  }
}

std::string assemble_packed(std::span<const std::string_view> sections) {
  constexpr size_t kAlignment = 64;
  Json manifest = parse_json(sections[0], "the input");
  GgufWriter writer(kAlignment);
  std::string data;
  try {
    // A blob's section is its contents, or for a matrix a pattern of them.
    const auto section = [&](size_t blob) { return blob + 1 < sections.size() ? sections[blob + 1] : ""; };
    Json& blobs = manifest.at("blobs");
    for (size_t i = 0; i < blobs.size(); ++i) blobs.at(i)["size"] = section(i).size();
    fit_matrices(manifest);
    for (size_t i = 0; i < blobs.size(); ++i) {
      std::string blob = filled(whole(blobs.at(i).at("size")), section(i));
      blob.resize(round_up(std::max<size_t>(blob.size(), 1), kAlignment));
      blobs.at(i)["xxh3"] = fmt::format("{:016x}", Checksum().add(bytes_of(blob)).value());
      writer.add_tensor(std::to_string(i), {blob.size()}, kBlobType, blob.size());
      data += blob;
    }
  } catch (const Json::exception&) {
    data.clear();
  }
  writer.add_string("general.architecture", kPackedArchitecture);
  writer.add_u32("general.alignment", kAlignment);
  writer.add_u32(kVersionKey, kPackedVersion);
  writer.add_u64(kHeaderChecksumKey, 0);
  writer.add_string(kManifestKey, manifest.dump());
  std::string header = writer.header();
  const HeaderChecksum sum = header_checksum(bytes_of(header), read_gguf_header(bytes_of(header), "the input"));
  std::memcpy(&header[sum.offset], &sum.value, sizeof sum.value);
  return header + data;
}

void use_model(const std::filesystem::path& path, std::string_view input) {
  const Checkpoint checkpoint(path);
  refusable([&] { use_text(checkpoint); });
  use_weights(checkpoint, input);
}

}  // namespace

void gguf(std::string_view input) {
  const auto sections = sections_of(input);
  use_model(scratch().write("model.gguf", sections.size() == 1 ? input : assemble_gguf(sections[0], sections[1])),
            input);
}

void safetensors(std::string_view input) {
  constexpr std::string_view kNames[] = {"config.json", "generation_config.json", "model.safetensors.index.json"};
  if (input.find(kSeparator) == std::string_view::npos) {
    for (const Tensor& tensor : read_safetensors(bytes_of(input), "the input")) {
      touch(tensor.bytes);
      // Any text may be a model's name.
      split_model_name(tensor.name, tensor.bytes.size());
    }
    return;
  }
  const auto sections = sections_of(input, 5);
  const std::filesystem::path& folder = write_folder(kNames, sections);
  scratch().write("model-all.safetensors", assemble_safetensors(sections[3], sections[4]));
  use_weights(Checkpoint(folder), input);
}

void rotation(std::string_view input) {
  constexpr std::string_view kNames[] = {"config.json", "hadamard_packing.json"};
  const auto sections = sections_of(input, 4);
  if (sections[0].empty()) {
    return use_weights(Checkpoint(scratch().write("model.gguf", assemble_gguf(sections[2], sections[3]))), input);
  }
  const std::filesystem::path& folder = write_folder(kNames, sections);
  scratch().write("model.safetensors", assemble_safetensors(sections[2], sections[3]));
  use_weights(Checkpoint(folder), input);
}

void embedder(std::string_view input) {
  constexpr std::string_view kNames[] = {"config.json",
                                         "tokenizer.json",
                                         "tokenizer_config.json",
                                         "modules.json",
                                         "sentence_bert_config.json",
                                         "config_sentence_transformers.json",
                                         "1_Pooling/config.json",
                                         "1_LogitScore/config.json",
                                         "2_Dense/config.json"};
  const auto sections = sections_of(input, std::size(kNames) + 3);
  const auto tensors = std::span(sections).subspan(std::size(kNames));
  const std::filesystem::path& folder = write_folder(kNames, sections);
  scratch().write("model.safetensors", assemble_safetensors(tensors[0], tensors[2]));
  if (std::filesystem::exists(folder / "2_Dense"))
    scratch().write("2_Dense/model.safetensors", assemble_safetensors(tensors[1], tensors[2]));
  use_embedder(Checkpoint(folder));
}

void adapter(std::string_view input) {
  constexpr std::string_view kNames[] = {"adapter_config.json"};
  const auto sections = sections_of(input, 3);
  const std::filesystem::path& folder = write_folder(kNames, sections);
  if (sections[0].empty()) return use_adapter(scratch().write("adapter.gguf", assemble_gguf(sections[1], sections[2])));
  scratch().write("adapter_model.safetensors", assemble_safetensors(sections[1], sections[2]));
  use_adapter(folder);
}

void importance(std::string_view input) {
  touch(std::as_bytes(ImportanceMatrix(scratch().write("imatrix", input)).find("blk.0.ffn_up.weight", 2, 32)));
}

void packed(std::string_view input) {
  const auto sections = sections_of(input);
  use_model(scratch().write("model.lowbit", sections.size() == 1 ? input : assemble_packed(sections)), input);
}

}  // namespace lowbit::fuzz
