#include "model/load/gpt_oss_experts.h"

#include <string_view>

#include "base/error.h"
#include "io/printable.h"

namespace lowbit {
namespace {

constexpr std::string_view kGateAndUpBias = "experts.gate_up_proj_bias";
constexpr size_t kMxfp4Values = 32;
constexpr size_t kMxfp4CodeBytes = 16;

/// The folder has neighbouring codes in a byte. GGUF has the scale first, and then code j beside code j + 16.
void write_mxfp4_block(std::byte scale, const std::byte* codes, std::byte* block) {
  const auto code = [&](size_t index) { return codes[index / 2] >> (index % 2 * 4) & std::byte{15}; };
  block[0] = scale;
  for (size_t j = 0; j < kMxfp4CodeBytes; ++j) block[1 + j] = code(j) | code(j + kMxfp4CodeBytes) << 4;
}

bool holds_floats(const Tensor& tensor) {
  return tensor.format != nullptr && tensor.format->is_float();
}

}  // namespace

GptOssExperts::GptOssExperts(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {
  if (checkpoint.container() == Container::gguf || checkpoint.packed() != nullptr) return;
  for (const Tensor& tensor : checkpoint.tensors()) {
    if (!tensor.name.ends_with(kGateAndUpBias)) continue;
    const std::string prefix = tensor.name.substr(0, tensor.name.size() - kGateAndUpBias.size()) + "experts.";
    for (const Part& part :
         {Part{prefix + "gate_proj", 0, 2}, Part{prefix + "up_proj", 1, 2}, Part{prefix + "down_proj", 0, 1}}) {
      const std::string stored_name = part.stride == 2 ? prefix + "gate_up_proj" : part.name;
      const Tensor& bias = take(stored_name + "_bias");
      require(holds_floats(bias) && bias.shape.size() == 2 && bias.values() != 0 && bias.shape[1] % part.stride == 0,
              bias);
      add_bias(bias, part);
      add_weights(stored_name, bias, part);
    }
  }
}

void GptOssExperts::add_bias(const Tensor& bias, const Part& part) {
  const size_t size = bias.format->block_bytes;
  std::vector<std::byte>& bytes = biases_.emplace_back(bias.bytes.size() / part.stride);
  for (size_t i = 0; i < bytes.size() / size; ++i) {
    std::copy_n(&bias.bytes[(i * part.stride + part.first) * size], size, &bytes[i * size]);
  }
  views_.push_back(
      {part.name + ".bias", bias.type_name, bias.format, {bias.shape[0], bias.shape[1] / part.stride}, bytes});
}

void GptOssExperts::add_weights(const std::string& stored_name, const Tensor& bias, const Part& part) {
  const size_t experts = bias.shape[0];
  const size_t outputs = bias.shape[1];
  Tensor& view = views_.emplace_back(
      Tensor{part.name + ".weight", "MXFP4", &format_named("mxfp4"), {experts, outputs / part.stride}, {}});
  const auto stored_row = [first = part.first, stride = part.stride](size_t row) { return row * stride + first; };

  if (checkpoint_.find_tensor(stored_name) != nullptr) {
    const Tensor& floats = take(stored_name);
    require(
        holds_floats(floats) && floats.shape.size() == 3 && floats.shape[0] == experts && floats.shape[2] == outputs,
        floats);
    view.type_name = floats.type_name;
    view.format = floats.format;
    view.shape.push_back(floats.shape[1]);
    view.bytes = floats.bytes;
    view.gather_row = [&floats, stored_row, outputs](size_t row, std::byte* values) {
      const size_t size = floats.format->block_bytes;
      const size_t inputs = floats.shape[1];
      const size_t first = stored_row(row) / outputs * inputs * outputs + stored_row(row) % outputs;
      for (size_t i = 0; i < inputs; ++i)
        std::copy_n(&floats.bytes[(first + i * outputs) * size], size, values + i * size);
    };
    return;
  }

  const Tensor& codes = take(stored_name + "_blocks");
  const Tensor& scales = take(stored_name + "_scales");
  const size_t blocks = scales.shape.empty() ? 0 : scales.shape.back();
  require(scales.type_name == "U8" && scales.shape == std::vector{experts, outputs, blocks}, scales);
  require(codes.type_name == "U8" && codes.shape == std::vector{experts, outputs, blocks, kMxfp4CodeBytes}, codes);
  view.shape.push_back(blocks * kMxfp4Values);
  view.bytes = codes.bytes;
  view.gather_row = [&codes, &scales, stored_row, blocks](size_t row, std::byte* row_blocks) {
    for (size_t index = 0; index < blocks; ++index) {
      const size_t stored = stored_row(row) * blocks + index;
      write_mxfp4_block(scales.bytes[stored], &codes.bytes[stored * kMxfp4CodeBytes],
                        row_blocks + index * (1 + kMxfp4CodeBytes));
    }
  };
}

const Tensor& GptOssExperts::take(const std::string& name) {
  const Tensor* tensor = checkpoint_.find_tensor(name);
  if (tensor == nullptr)
    fail("tensor '{}' is missing from {}; download the model again", printable(name), checkpoint_.path().string());
  replaced_.insert(tensor);
  return *tensor;
}

void GptOssExperts::require(bool fits, const Tensor& tensor) const {
  if (fits) return;
  fail(
      "tensor '{}' in {} has a type or a shape that does not fit the other tensors of its experts; download the model "
      "again",
      printable(tensor.name), checkpoint_.path().string());
}

}  // namespace lowbit
