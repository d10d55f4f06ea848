#include "io/rotation_list.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/checkpoint.h"
#include "io/gguf_writer.h"
#include "io/printable.h"

namespace lowbit {
namespace {

constexpr std::string_view kRotationKeyPrefix = "prism.hadamard.";
constexpr std::string_view kGgufTransform = "normalized-sylvester-walsh-hadamard";
constexpr std::string_view kGgufAxis = "input-last-dimension";
constexpr std::string_view kRotationKeys[] = {
    "version",     "tied_output",  "block_size",           "transform",    "axis", "sign_mode", "sign_widths",
    "sign_values", "weight_names", "inverse_weight_names", "gdn_v_grouped"};

std::string rotation_key(std::string_view name) {
  return std::string(kRotationKeyPrefix).append(name);
}

/// Builds a RotationList from either container, with the checks that both need.
struct RotationReader {
  std::string origin;
  std::string_view key_prefix;
  RotationList list{};

  void require(bool holds, std::string_view key, std::string_view expected) const {
    if (holds) return;
    fail("{} has a Hadamard rotation that lowbit cannot apply: '{}{}' must be {}; download or convert the model again",
         origin, key_prefix, printable(key), expected);
  }

  void set_block(int64_t block) {
    require(block > 0 && std::has_single_bit(static_cast<uint64_t>(block)), "block_size", "a power of two");
    list.block = static_cast<size_t>(block);
  }

  bool has_signs(std::string_view mode) const {
    require(mode == "explicit" || mode == "identity", "sign_mode", "explicit or identity");
    return mode == "explicit";
  }

  void add_signs(std::span<const int64_t> signs, std::string_view key) {
    require(std::ranges::all_of(signs, [](int64_t sign) { return sign == 1 || sign == -1; }), key, "+1 or -1");
    const bool is_new = list.signs.try_emplace(signs.size(), signs.begin(), signs.end()).second;
    require(is_new, key, "one list for each width");
  }
};

void read_gguf_signs(const Metadata& metadata, RotationReader& reader) {
  const auto widths = metadata.integers(rotation_key("sign_widths")).value_or(std::vector<int64_t>());
  const auto values = metadata.integers(rotation_key("sign_values")).value_or(std::vector<int64_t>());
  reader.require(!widths.empty(), "sign_widths", "a list of widths");
  constexpr std::string_view kWholeList = "as long as the sum of sign_widths";
  std::span<const int64_t> rest = values;
  for (const int64_t width : widths) {
    reader.require(width > 0 && width <= std::ssize(rest), "sign_values", kWholeList);
    reader.add_signs(rest.first(static_cast<size_t>(width)), "sign_values");
    rest = rest.subspan(static_cast<size_t>(width));
  }
  reader.require(rest.empty(), "sign_values", kWholeList);
}

std::optional<RotationList> read_gguf_rotations(const Checkpoint& checkpoint) {
  const Metadata& metadata = checkpoint.metadata();
  RotationReader reader{checkpoint.path().string(), kRotationKeyPrefix};
  bool has_keys = false;
  for (const auto& [key, entry] : metadata.entries()) {
    if (!key.starts_with(kRotationKeyPrefix)) continue;
    const std::string_view name = key.substr(kRotationKeyPrefix.size());
    reader.require(std::ranges::count(kRotationKeys, name) != 0, name, "absent, since lowbit does not know it");
    has_keys = true;
  }
  if (!has_keys) return std::nullopt;

  RotationList& list = reader.list;
  list.has_tied_head = metadata.boolean(rotation_key("tied_output")).value_or(false);
  list.keeps_head_order = metadata.boolean(rotation_key("gdn_v_grouped")).value_or(false);
  reader.require(metadata.integer(rotation_key("version")) == (list.has_tied_head ? 2 : 1), "version",
                 "1, or 2 with tied_output");
  reader.set_block(metadata.integer(rotation_key("block_size")).value_or(0));
  reader.require(metadata.string(rotation_key("transform")) == kGgufTransform, "transform", kGgufTransform);
  reader.require(metadata.string(rotation_key("axis")) == kGgufAxis, "axis", kGgufAxis);
  if (reader.has_signs(metadata.string(rotation_key("sign_mode")).value_or(""))) read_gguf_signs(metadata, reader);
  const auto names = [&](std::string_view key) {
    const auto listed = metadata.strings(rotation_key(key)).value_or(std::vector<std::string_view>());
    return std::set<std::string>(listed.begin(), listed.end());
  };
  list.matrices = names("weight_names");
  list.tables = names("inverse_weight_names");
  reader.require(!list.matrices.empty(), "weight_names", "a list of tensors");
  return std::move(list);
}

/// "signs" has a list of signs under each width, which is written as a string.
void read_folder_signs(const Json& by_width, RotationReader& reader) {
  reader.require(by_width.is_object() && !by_width.empty(), "signs", "an object of lists");
  for (const auto& [width, signs] : by_width.items()) {
    const auto is_integer = [](const Json& sign) { return sign.is_number_integer(); };
    const bool is_list = signs.is_array() && std::all_of(signs.begin(), signs.end(), is_integer);
    reader.require(is_list && width == std::to_string(signs.size()), "signs", "lists of +1 or -1 under their lengths");
    reader.add_signs(signs.get<std::vector<int64_t>>(), "signs");
  }
}

std::optional<RotationList> read_folder_rotations(const Checkpoint& checkpoint) {
  if (std::ranges::count(checkpoint.file_names(), kRotationFile) == 0) return std::nullopt;
  const Json file = checkpoint.read_json(kRotationFile);
  RotationReader reader{(checkpoint.path() / kRotationFile).string(), ""};
  const auto require_text = [&](const Json& object, const char* key, const char* text) {
    reader.require(member(object, key) == text, key, text);
  };
  RotationList& list = reader.list;
  list.has_tied_head = member(file, "tied_output") == true;
  const Json& version = member(file, "schema_version");
  reader.require(list.has_tied_head ? version == 3 : version == 1 || version == 2, "schema_version",
                 "1 or 2, or 3 with tied_output");
  require_text(file, "kind", "hadamard-weight-fold");
  require_text(file, "status", "requires-matching-runtime");

  const Json& transform = member(file, "transform");
  require_text(transform, "name", "normalized-signed-sylvester-walsh-hadamard");
  const Json& block = member(transform, "block_size");
  reader.set_block(block.is_number_integer() ? block.get<int64_t>() : 0);
  const Json& mode = member(transform, "sign_mode");
  if (reader.has_signs(mode.is_string() ? mode.get<std::string>() : ""))
    read_folder_signs(member(file, "signs"), reader);

  const Json& tensors = member(file, "tensors");
  reader.require(tensors.is_array() && !tensors.empty(), "tensors", "a list of tensors");
  for (const Json& tensor : tensors) {
    reader.require(member(tensor, "name").is_string(), "name", "a string");
    reader.require(member(tensor, "axis") == -1, "axis", "-1");
    const Json& role = member(tensor, "role");
    const bool is_table = role == "inverse-after-lookup";
    reader.require(is_table || role.is_null() || role == "fold-before-matmul", "role",
                   "fold-before-matmul or inverse-after-lookup");
    (is_table ? list.tables : list.matrices).insert(member(tensor, "name").get<std::string>());
  }
  return std::move(list);
}

}  // namespace

std::optional<RotationList> read_rotation_list(const Checkpoint& checkpoint) {
  return checkpoint.container() == Container::gguf ? read_gguf_rotations(checkpoint)
                                                   : read_folder_rotations(checkpoint);
}

void write_rotation_list(const RotationList& list, GgufWriter& gguf) {
  gguf.add_u32(rotation_key("version"), list.has_tied_head ? 2 : 1);
  if (list.has_tied_head) gguf.add_bool(rotation_key("tied_output"), true);
  gguf.add_u32(rotation_key("block_size"), static_cast<uint32_t>(list.block));
  gguf.add_string(rotation_key("transform"), kGgufTransform);
  gguf.add_string(rotation_key("axis"), kGgufAxis);
  gguf.add_string(rotation_key("sign_mode"), list.signs.empty() ? "identity" : "explicit");
  std::vector<int32_t> widths;
  std::vector<int32_t> values;
  for (const auto& [width, signs] : list.signs) {
    widths.push_back(static_cast<int32_t>(width));
    for (const float sign : signs) values.push_back(static_cast<int32_t>(sign));
  }
  if (!widths.empty()) {
    gguf.add_array(rotation_key("sign_widths"), widths);
    gguf.add_array(rotation_key("sign_values"), values);
  }
  gguf.add_array(rotation_key("weight_names"), std::vector(list.matrices.begin(), list.matrices.end()));
  if (!list.tables.empty())
    gguf.add_array(rotation_key("inverse_weight_names"), std::vector(list.tables.begin(), list.tables.end()));
  if (list.keeps_head_order) gguf.add_bool(rotation_key("gdn_v_grouped"), true);
}

}  // namespace lowbit
