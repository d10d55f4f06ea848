#include "io/packed/manifest.h"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/printable.h"
#include "io/rotation_list.h"
#include "io/weight_files.h"

namespace lowbit {
namespace {

constexpr size_t kMostTileRows = 1024;
constexpr size_t kMostEncodings = 256;
/// Tensors may share a blob, but not so often that a small file would load as a huge model.
constexpr int kMostSharing = 4;

std::string hexadecimal(uint64_t checksum) {
  return fmt::format("{:016x}", checksum);
}

Json describe(const Planes& planes) {
  return Json::array({planes.low_bits, planes.high_bits, planes.zero});
}

const char* name_of(ScaleType type) {
  switch (type) {
    case ScaleType::f16:
      return "f16";
    case ScaleType::e8m0:
      return "e8m0";
    case ScaleType::e4m3:
      return "e4m3";
    case ScaleType::hif4:
      return "hif4";
    case ScaleType::none:
      break;
  }
  return "none";
}

/// Files hold this text, so a new parameter must be left out wherever it has its old meaning.
Json describe(const Encoding& encoding) {
  Json json = Json::object();
  if (!is_grouped(encoding.element) && encoding.element != Element::trit) return json;
  if (const int bytes = row_scale_bytes(encoding); bytes != 0) json["row_scale"] = bytes == 2 ? "bf16" : "f32";
  if (const Codebook& codebook = encoding.codebook; index_count(encoding) != 0) {
    json["codebook"] = {
        {"entry_size", codebook.entry_size}, {"high_bits", codebook.high_bits}, {"signs", codebook.has_signs}};
    json["expands_to"] = describe(*encoding.expands_to);
  }
  if (const Trellis& trellis = encoding.trellis; trellis.bits != 0)
    json["trellis"] = std::vector<int>(trellis.levels, trellis.levels + code_count(encoding));
  json["codes"] = describe(encoding.codes);
  json["group"] = encoding.group;
  if (encoding.table != nullptr) json["table"] = std::vector<int>(encoding.table, encoding.table + 16);
  if (encoding.sub_group != 0) {
    json["sub_group"] = encoding.sub_group;
    json["sub_codes"] = describe(encoding.sub_codes);
  }
  if (encoding.has_offset) json["offset"] = true;
  if (encoding.scale != ScaleType::f16) json["scale"] = name_of(encoding.scale);
  if (encoding.scale_exponent != 0) json["scale_exponent"] = encoding.scale_exponent;
  return json;
}

Json describe(const StoredMatrix& matrix) {
  Json json = {{"first_row", matrix.first_row},
               {"rows", matrix.rows},
               {"format", std::string(matrix.format->name)},
               {"encoding", matrix.layout.encoding->name},
               {"tile_rows", matrix.layout.tile_rows},
               {"blob", matrix.blob}};
  if (matrix.interleaved_head != 0) json["interleaved_head"] = matrix.interleaved_head;
  return json;
}

Json describe(const StoredTensor& tensor) {
  Json json = {{"name", tensor.name},
               {"shape", tensor.shape},
               {"format", std::string(tensor.format->name)},
               {"xxh3", hexadecimal(tensor.checksum)}};
  for (const StoredMatrix& matrix : tensor.matrices) json["matrices"].push_back(describe(matrix));
  if (tensor.verbatim) json["verbatim"] = *tensor.verbatim;
  return json;
}

size_t count(const Json& value) {
  return value.get_ref<const Json::number_unsigned_t&>();
}

const std::string& text(const Json& value) {
  return value.get_ref<const std::string&>();
}

const Json::array_t& list(const Json& value) {
  return value.get_ref<const Json::array_t&>();
}

class Reader {
 public:
  Reader(const Json& root, std::string_view origin) : root_(root), origin_(origin) {}

  Manifest read() && {
    allow(root_, {"container", "target", "encodings", "files", "tensors", "blobs", "rotated"});
    const std::string& container = text(root_.at("container"));
    if (container != "gguf" && container != "hugging_face") refuse("container", container);
    manifest_.container = container == "gguf" ? Container::gguf : Container::hugging_face;
    manifest_.target = text(root_.at("target"));
    for (const Json& entry : list(root_.at("blobs"))) {
      allow(entry, {"size", "xxh3"});
      manifest_.blobs.push_back({count(entry.at("size")), checksum(entry)});
      spare_bytes_ += kMostSharing * static_cast<double>(manifest_.blobs.back().size);
    }
    if (root_.at("encodings").size() > kMostEncodings) fail_damaged(origin_, "its manifest lists too many encodings");
    for (const Json& entry : list(root_.at("files"))) {
      allow(entry, {"name", "blob", "source_size"});
      manifest_.files.push_back({text(entry.at("name")), blob(entry.at("blob")), count(entry.at("source_size"))});
    }
    if (manifest_.files.empty()) fail_damaged(origin_, "its manifest lists no source file");
    for (const Json& entry : list(root_.at("tensors"))) manifest_.tensors.push_back(tensor(entry));
    if (root_.contains("optional") && root_.at("optional").contains("tokenizer")) {
      const Json& entry = root_.at("optional").at("tokenizer");
      manifest_.tokenizer = StoredTokenizer{count(entry.at("version")), blob(entry.at("blob"))};
    }
    manifest_.has_rescaled_channels = member(root_, "optional").contains("rescaled_channels");
    if (root_.contains("optional") && root_.at("optional").contains("name")) {
      manifest_.name = text(root_.at("optional").at("name"));
    }
    if (root_.contains("optional") && root_.at("optional").contains("tower")) {
      manifest_.tower = blob(root_.at("optional").at("tower"));
    }
    return std::move(manifest_);
  }

 private:
  [[noreturn]] void refuse(std::string_view what, std::string_view name) const {
    fail("{} uses the {} '{}', which this release does not know; update lowbit", origin_, what, printable(name));
  }

  void allow(const Json& object, std::initializer_list<std::string_view> fields) const {
    for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
      if (name != "optional" && std::ranges::find(fields, name) == fields.end()) refuse("field", name);
    }
  }

  uint64_t checksum(const Json& object) const {
    const std::string& digits = text(object.at("xxh3"));
    uint64_t value = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
    if (digits != hexadecimal(value)) fail_damaged(origin_, "a checksum in its manifest is malformed");
    return value;
  }

  size_t blob(const Json& index) {
    if (count(index) >= manifest_.blobs.size()) fail_damaged(origin_, "its manifest refers to a blob that it lacks");
    spare_bytes_ -= static_cast<double>(manifest_.blobs[count(index)].size);
    if (spare_bytes_ < 0) {
      fail_damaged(origin_, fmt::format("its manifest describes over {} times the bytes that it holds", kMostSharing));
    }
    return count(index);
  }

  const Format* format(const Json& object) const {
    const std::string& name = text(object.at("format"));
    for (const Format* known : readable_formats()) {
      if (known->name == name) return known;
    }
    refuse("number format", name);
  }

  const Encoding* encoding(const std::string& name) const {
    for (const Format* format : readable_formats()) {
      const Encoding* known = format->encoding;
      if (known->name != name) continue;
      if (root_.at("encodings").at(name) != describe(*known)) refuse("variant of the encoding", name);
      return known;
    }
    refuse("encoding", name);
  }

  StoredMatrix matrix(const Json& entry) {
    allow(entry, {"first_row", "rows", "interleaved_head", "format", "encoding", "tile_rows", "blob"});
    StoredMatrix result;
    result.first_row = count(entry.at("first_row"));
    result.rows = count(entry.at("rows"));
    if (entry.contains("interleaved_head")) result.interleaved_head = count(entry.at("interleaved_head"));
    result.layout.encoding = encoding(text(entry.at("encoding")));
    result.layout.tile_rows = count(entry.at("tile_rows"));
    result.format = format(entry);
    result.blob = blob(entry.at("blob"));
    return result;
  }

  StoredTensor tensor(const Json& entry) {
    allow(entry, {"name", "shape", "format", "xxh3", "matrices", "verbatim"});
    StoredTensor result;
    result.name = text(entry.at("name"));
    for (const Json& size : list(entry.at("shape"))) result.shape.push_back(count(size));
    result.format = format(entry);
    result.checksum = checksum(entry);
    if (entry.contains("matrices")) {
      for (const Json& part : list(entry.at("matrices"))) result.matrices.push_back(matrix(part));
    }
    if (entry.contains("verbatim")) result.verbatim = blob(entry.at("verbatim"));
    if (!is_sound(result)) {
      fail_damaged(origin_, fmt::format("tensor {} does not fit its description", printable(result.name)));
    }
    return result;
  }

  bool is_sound(const StoredTensor& tensor) const {
    const size_t values = count_values({tensor.name, "", tensor.format, tensor.shape, {}}, origin_);
    const size_t inputs = tensor.shape.empty() ? 1 : tensor.shape.back();
    const Format& source = *tensor.format;
    const Format& running = tensor.running_format();
    const size_t trailer = source.tensor_trailer_bytes;
    if (trailer != 0 && tensor.shape.size() != 2) return false;
    if (!source.fits(trailer != 0 ? values : inputs)) return false;
    const size_t verbatim = tensor.verbatim ? manifest_.blobs[*tensor.verbatim].size : 0;
    if (tensor.matrices.empty()) {
      return tensor.verbatim && !source.is_ternary() && verbatim >= source.bytes_for(values) + trailer;
    }
    if (verbatim != trailer || !running.fits(inputs) || running.tensor_trailer_bytes != 0) return false;
    if (tensor.shape.size() < 2 || tensor.shape.size() > 3 || values == 0) return false;
    const size_t rows = values / inputs;
    size_t next_row = 0;
    for (const StoredMatrix& matrix : tensor.matrices) {
      if (matrix.first_row != next_row || matrix.rows > rows - next_row) return false;
      if (matrix.format != &tensor.running_format() || !is_sound(matrix, inputs)) return false;
      next_row += matrix.rows;
    }
    return next_row == rows;
  }

  bool is_sound(const StoredMatrix& matrix, size_t inputs) const {
    const size_t head = matrix.interleaved_head;
    if (head != 0 && (head % 2 != 0 || matrix.rows % head != 0)) return false;
    const Layout& layout = matrix.layout;
    if (layout.encoding != matrix.format->encoding) return false;
    if (layout.tile_rows == 0 || layout.tile_rows > kMostTileRows) return false;
    return manifest_.blobs[matrix.blob].size == layout.bytes(matrix.rows, inputs);
  }

  const Json& root_;
  std::string_view origin_;
  Manifest manifest_;
  double spare_bytes_ = 0;  ///< The sizes are not yet known to be true, so an integer could overflow.
};

}  // namespace

std::string write_manifest(const Manifest& manifest) {
  Json root = Json::object();
  root["container"] = manifest.container == Container::gguf ? "gguf" : "hugging_face";
  root["target"] = manifest.target;
  root["encodings"] = Json::object();
  for (const StoredFile& file : manifest.files) {
    root["files"].push_back({{"name", file.name}, {"blob", file.blob}, {"source_size", file.source_size}});
    // A reader that knows no rotations would pass over the file, but it refuses this member.
    if (file.name == kRotationFile) root["rotated"] = true;
  }
  for (const StoredTensor& tensor : manifest.tensors) {
    root["tensors"].push_back(describe(tensor));
    for (const StoredMatrix& matrix : tensor.matrices) {
      root["encodings"][matrix.layout.encoding->name] = describe(*matrix.layout.encoding);
    }
  }
  for (const Blob& blob : manifest.blobs) {
    root["blobs"].push_back({{"size", blob.size}, {"xxh3", hexadecimal(blob.checksum)}});
  }
  if (const auto& tokenizer = manifest.tokenizer) {
    root["optional"]["tokenizer"] = {{"version", tokenizer->version}, {"blob", tokenizer->blob}};
  }
  if (manifest.has_rescaled_channels) root["optional"]["rescaled_channels"] = true;
  if (manifest.name) root["optional"]["name"] = *manifest.name;
  if (manifest.tower) root["optional"]["tower"] = *manifest.tower;
  return root.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json parse_manifest(std::string_view json, std::string_view origin) {
  // Each matrix of each expert takes up to 32.
  return parse_json(json, fmt::format("the manifest of {}", origin), {.most_values = 32 * kMaxGgufTensors});
}

Manifest read_manifest(std::string_view json, std::string_view origin) {
  const Json root = parse_manifest(json, origin);
  try {
    return Reader(root, origin).read();
  } catch (const Json::exception&) {
    fail_damaged(origin, "a field of its manifest is missing or of the wrong kind");
  }
}

void fail_damaged(std::string_view origin, std::string_view fault) {
  fail("{} is damaged: {}; copy or pack it again", origin, fault);
}

}  // namespace lowbit
