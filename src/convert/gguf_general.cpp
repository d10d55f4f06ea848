#include "convert/gguf_general.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include "formats/catalog.h"
#include "io/gguf_name_parts.h"
#include "io/packed/manifest.h"
#include "io/weight_files.h"
#include "model/load/stored_rows.h"

namespace lowbit {
namespace {

/// llama_ftype by tensor type. A K-quant counts as its medium mix, as when llama.cpp guesses. I2_S's is bitnet.cpp's,
/// and the last two are Prism's.
constexpr std::pair<std::string_view, uint32_t> kFileTypes[] = {
    {"F32", 0},   {"F16", 1},      {"Q4_0", 2},    {"Q4_1", 3},    {"Q8_0", 7},   {"Q5_0", 8},    {"Q5_1", 9},
    {"Q2_K", 10}, {"Q3_K", 12},    {"Q4_K", 15},   {"Q5_K", 17},   {"Q6_K", 18},  {"IQ4_NL", 25}, {"IQ4_XS", 30},
    {"BF16", 32}, {"TQ1_0", 36},   {"TQ2_0", 37},  {"MXFP4", 38},  {"NVFP4", 39}, {"Q1_0", 40},   {"I2_S", 40},
    {"Q2_0", 41}, {"F8_E4M3", 42}, {"PQ2_0", 141}, {"PTQ1_0", 143}};
/// llama.cpp's LLAMA_FTYPE_GUESSED.
constexpr uint32_t kUnstatedFileType = 1024;
/// ggml's GGML_QNT_VERSION, of the block layouts.
constexpr uint32_t kQuantizationVersion = 2;

/// Prefers the hub name, then config.json's "_name_or_path" unless that is a path, and then the folder's name.
std::string model_id(const Checkpoint& checkpoint) {
  std::string source = checkpoint.source_name();
  if (source.find('/') != std::string::npos) return source;
  const Json config = checkpoint.read_json("config.json");
  const Json& value = member(config, "_name_or_path");
  std::string stated = value.is_string() ? value.get<std::string>() : "";
  const bool is_path = std::ranges::count(stated, '/') > 1 || stated.starts_with('.') || stated.starts_with('/') ||
                       stated.ends_with('/');
  return stated.empty() || is_path ? source : stated;
}

uint32_t file_type(const Checkpoint& checkpoint, const ModelPlan& plan) {
  std::map<uint32_t, size_t> weights_by_type;
  bool keeps_formats = true;
  for (const PlannedMatrix& matrix : plan.matrices) {
    if (!plan.is_in_layer(matrix)) continue;
    const Tensor& tensor = *matrix.rows.tensor;
    const Format& format = file_format(checkpoint, tensor);
    keeps_formats &= &format == checkpoint.stored(tensor)->format;
    const Format& blocks = format.scales_whole_tensors() ? formats::kNvFp4Direct : format;
    if (blocks.gguf_type) weights_by_type[*blocks.gguf_type] += matrix.rows.count * matrix.rows.inputs();
  }
  // The source's own number also tells which mix of formats it is, such as Q4_K_S.
  const std::optional<int64_t> stated = checkpoint.metadata().integer("general.file_type");
  if (stated && keeps_formats) return static_cast<uint32_t>(*stated);

  const auto most = std::ranges::max_element(weights_by_type, {}, [](const auto& entry) { return entry.second; });
  for (const auto& [name, number] : kFileTypes) {
    if (most != weights_by_type.end() && name == gguf_type_name(most->first)) return number;
  }
  return kUnstatedFileType;
}

}  // namespace

void add_gguf_name(const Checkpoint& checkpoint, const ModelPlan& plan, GgufWriter& gguf) {
  size_t parameters = 0;
  for (const auto& [tensor, name] : plan.gguf_names) parameters += count_values(*tensor, checkpoint.path().string());
  const GgufNameParts parts = split_model_name(model_id(checkpoint), parameters);
  gguf.add_string("general.type", "model");
  gguf.add_string("general.name", parts.name.empty() ? plan.spec.family : parts.name);
  const auto add = [&](std::string_view key, const std::string& value) {
    if (!value.empty()) gguf.add_string(key, value);
  };
  add("general.organization", parts.organization);
  add("general.basename", parts.basename);
  add("general.size_label", parts.size_label);
  add("general.finetune", parts.finetune);
  add("general.version", parts.version);
}

void add_gguf_file_type(const Checkpoint& checkpoint, const ModelPlan& plan, const Preset* preset, GgufWriter& gguf) {
  gguf.add_u32("general.file_type", preset != nullptr ? preset->gguf_file_type : file_type(checkpoint, plan));
  if (checkpoint.metadata().contains("general.quantization_version")) return;
  gguf.add_u32("general.quantization_version", kQuantizationVersion);
}

}  // namespace lowbit
