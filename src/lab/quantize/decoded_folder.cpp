#include "lab/quantize/decoded_folder.h"

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "base/error.h"
#include "lab/quantize/model_reader.h"
#include "model/load/read_config.h"
#include "model/load/tensor_suffixes.h"

namespace lowbit {
namespace {

/// The config of the same model, with plain weights in f32.
std::string decoded_config(const Checkpoint& packed) {
  Json config = packed.read_json("config.json");
  const auto revise = [](Json& settings) {
    settings.erase("quantization_config");
    for (const char* key : {"dtype", "torch_dtype"}) settings[key] = "float32";
  };
  revise(config);
  if (config.contains("text_config") && config["text_config"].is_object()) revise(config["text_config"]);
  return config.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

size_t write_text_files(const Checkpoint& packed, const std::filesystem::path& folder) {
  size_t bytes = 0;
  for (const std::string& name : packed.file_names()) {
    const std::string contents = name == "config.json" ? decoded_config(packed) : packed.read_bytes(name).value_or("");
    std::filesystem::create_directories((folder / name).parent_path());
    AtomicFile file(folder / name);
    file.write(contents);
    file.commit();
    bytes += contents.size();
  }
  return bytes;
}

bool is_merged_into_weights(const Tensor* tensor) {
  const std::string& name = tensor->name;
  return name.ends_with(kLowRankUSuffix) || name.ends_with(kLowRankVSuffix) || name.ends_with("weight_scale") ||
         name.ends_with(kChannelScalesSuffix);
}

size_t f32_bytes(const Tensor& tensor) {
  size_t bytes = sizeof(float);
  for (const size_t size : tensor.shape) bytes *= size;
  return bytes;
}

/// Its length as 64 bits, and then JSON.
std::string safetensors_header(std::span<const Tensor* const> tensors) {
  Json header = {{"__metadata__", {{"format", "pt"}}}};
  header.get_ref<Json::object_t&>().reserve(tensors.size() + 1);
  size_t end = 0;
  for (const Tensor* tensor : tensors) {
    const size_t begin = std::exchange(end, end + f32_bytes(*tensor));
    // operator[] would search all the earlier names.
    header.get_ref<Json::object_t&>().emplace_back(
        tensor->name, Json{{"dtype", "F32"}, {"shape", tensor->shape}, {"data_offsets", {begin, end}}});
  }
  std::string text = header.dump();
  text.resize(round_up(text.size(), sizeof(uint64_t)), ' ');
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text;
}

void write_decoded(const ModelReader& reader, const Tensor& tensor, AtomicFile& file) {
  if (!reader.plan().holds_matrices(tensor)) {
    std::vector<float> values = ModelReader::read_vector(tensor);
    for (const PlannedMatrix& matrix : reader.plan().matrices) {
      if (matrix.bias_scale == 1 || reader.beside(*matrix.rows.tensor, "bias") != &tensor) continue;
      for (float& value : values) value *= matrix.bias_scale;
    }
    file.write(std::as_bytes(std::span(values)));
    return;
  }
  // A tied head that the source repeats has no channel scales beside it.
  const Tensor& stored =
      reader.plan().gguf_names.at(&tensor) == "output.weight" ? *reader.plan().head()->rows.tensor : tensor;
  constexpr size_t kRows = 1024;
  const Floats piece(kRows, tensor.shape.back());
  for (size_t first = 0; first < tensor.rows(); first += kRows) {
    const size_t count = std::min(kRows, tensor.rows() - first);
    reader.read({&stored, first, count}, piece.first_rows(count));
    for (size_t row = 0; row < count; ++row) file.write(std::as_bytes(std::span(piece[row], piece.columns)));
  }
}

}  // namespace

void check_fits_folder(const Checkpoint& checkpoint, const ModelPlan& plan) {
  if (plan.spec.gate == Gate::clamped_swiglu)
    fail(
        "lowbit cannot write gpt-oss's experts in a folder's arrangement; name an output that ends in .lowbit or "
        ".gguf");
  if (checkpoint.container() == Container::gguf) {
    fail(
        "a folder needs the config.json and the tokenizer files that GGUF lacks; start from the model's own folder, "
        "or name an output that ends in .lowbit or .gguf");
  }
  if (parse_config(plan.family.defaults).has("quantization_config")) {
    fail("a folder of a {} model is rounded to trits whenever it is loaded; name an output that ends in .lowbit",
         plan.family.name);
  }
}

size_t write_decoded_folder(const Checkpoint& packed, const std::filesystem::path& folder,
                            const ComputeContext& compute, Reporter& reporter) {
  const ModelPlan plan = plan_model(packed, {.weights = "keep"}, compute.pool, reporter);
  const ModelReader reader(packed, plan, compute);
  std::vector<const Tensor*> tensors = plan.tensors;
  std::erase_if(tensors, is_merged_into_weights);
  size_t total = 0;
  for (const Tensor* tensor : tensors) total += f32_bytes(*tensor);

  AtomicFile file(folder / "model.safetensors");
  const std::string header = safetensors_header(tensors);
  file.write(header);
  size_t done = 0;
  for (const Tensor* tensor : tensors) {
    write_decoded(reader, *tensor, file);
    reporter.progress("decoding", done += f32_bytes(*tensor), total);
  }
  file.commit();
  return header.size() + total + write_text_files(packed, folder);
}

}  // namespace lowbit
