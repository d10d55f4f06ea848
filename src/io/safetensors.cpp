#include "io/safetensors.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/byte_reader.h"
#include "io/foreign_file.h"
#include "io/json.h"
#include "io/printable.h"
#include "io/weight_files.h"

namespace lowbit {
namespace {

struct Dtype {
  std::string_view name;
  size_t bytes;
  std::string_view format = {};
};

constexpr Dtype kDtypes[] = {
    {"F32", 4, "f32"}, {"F16", 2, "f16"}, {"BF16", 2, "bf16"}, {"F64", 8}, {"F8_E4M3", 1}, {"F8_E5M2", 1},
    {"F8_E8M0", 1},    {"BOOL", 1},       {"U8", 1},           {"I8", 1},  {"U16", 2},     {"I16", 2},
    {"U32", 4},        {"I32", 4},        {"U64", 8},          {"I64", 8},
};

bool has_sizes(const Json& entry, const char* key) {
  if (!entry.contains(key) || !entry[key].is_array()) return false;
  return std::all_of(entry[key].begin(), entry[key].end(), [](const Json& size) { return size.is_number_unsigned(); });
}

bool is_well_formed(const Json& entry) {
  if (!has_sizes(entry, "shape") || !has_sizes(entry, "data_offsets")) return false;
  const Json& offsets = entry["data_offsets"];
  return entry.contains("dtype") && entry["dtype"].is_string() && offsets.size() == 2 &&
         offsets[0].get<uint64_t>() <= offsets[1].get<uint64_t>() && offsets[1].get<uint64_t>() < uint64_t{1} << 60;
}

/// Fills in all but the tensor's bytes, and says where those are.
Extent describe_tensor(Tensor& tensor, const Json& entry, std::string_view origin) {
  if (!is_well_formed(entry)) {
    fail("{} is damaged: tensor {} lacks a valid dtype, shape or data_offsets; download it again", origin,
         printable(tensor.name));
  }
  tensor.type_name = printable(entry["dtype"].get<std::string>());
  tensor.shape = entry["shape"].get<std::vector<size_t>>();
  const auto offset = entry["data_offsets"][0].get<uint64_t>();
  const uint64_t size = entry["data_offsets"][1].get<uint64_t>() - offset;
  const uint64_t values = count_values(tensor, origin);
  for (const Dtype& dtype : kDtypes) {
    if (dtype.name != tensor.type_name) continue;
    if (size != values * dtype.bytes) {
      fail("{} is damaged: tensor {} has {} bytes for {} values of {}; download it again", origin,
           printable(tensor.name), size, values, dtype.name);
    }
    if (!dtype.format.empty()) tensor.format = &format_named(dtype.format);
  }
  return {&tensor, offset, size};
}

}  // namespace

std::string_view safetensors_header(std::span<const std::byte> file, std::string_view origin) {
  refuse_placeholder(as_text(file), origin);
  if (file.size() > 8 && as_text(file)[8] != '{') fail("{} is not a safetensors file; download it again", origin);
  return ByteReader(file, origin, kMaxSafetensorsHeader).read_string();
}

std::vector<Tensor> read_safetensors(std::span<const std::byte> file, std::string_view origin) {
  const std::string_view text = safetensors_header(file, origin);
  const Json header = parse_json(text, fmt::format("the header of {}", origin));
  std::vector<Tensor> tensors;
  tensors.reserve(header.size());  // The extents point into it.
  std::vector<Extent> extents;
  for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
    if (name == "__metadata__") continue;
    tensors.emplace_back().name = name;
    extents.push_back(describe_tensor(tensors.back(), entry, origin));
  }
  place_tensors(std::move(extents), file, sizeof(uint64_t) + text.size(), 1, origin);
  return tensors;
}

}  // namespace lowbit
