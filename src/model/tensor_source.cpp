#include "model/tensor_source.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"
#include "io/printable.h"
#include "model/read_config.h"

namespace lowbit {
namespace {

/// Tensors that play no part in text: a multimodal model's eyes, and tables that we compute.
bool is_unneeded(std::string_view name) {
  if (name.starts_with("model.")) name.remove_prefix(6);
  return name.starts_with("vision_tower.") || name.starts_with("multi_modal_projector.") ||
         name.ends_with("rotary_emb.inv_freq") || is_setting_tensor(name);
}

/// A multimodal checkpoint has "language_model." before or after the usual "model.".
std::string text_model_name(std::string name) {
  constexpr std::string_view kWrapper = "language_model.";
  if (const size_t at = name.find(kWrapper); at != std::string::npos) name.erase(at, kWrapper.size());
  return name;
}

}  // namespace

TensorSource::TensorSource(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {
  for (const Tensor& tensor : checkpoint.tensors()) tensors_.emplace(text_model_name(tensor.name), &tensor);
}

const Tensor* TensorSource::find(std::string_view name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : found->second;
}

const Tensor& TensorSource::take(const std::string& name, std::vector<size_t> shape) {
  if (const Tensor* tensor = find(name); tensor != nullptr && tensor->format == nullptr) {
    fail("tensor '{}' in {} has the unknown type {}; use a checkpoint in F32, F16 or BF16, or a GGUF file",
         printable(tensor->name), checkpoint_.path().string(), printable(tensor->type_name));
  }
  return take_raw(name, std::move(shape));
}

const Tensor& TensorSource::take_raw(const std::string& name, std::vector<size_t> shape) {
  const std::string origin = checkpoint_.path().string();
  const Tensor* tensor = find(name);
  if (tensor == nullptr) fail("tensor '{}' is missing from {}; download or convert the model again", name, origin);
  if (!shape.empty() && shape[0] == 0 && !tensor->shape.empty()) shape[0] = std::max<size_t>(tensor->shape[0], 1);
  if (tensor->shape != shape) {
    fail("tensor '{}' in {} has the shape {}, but the model's settings call for {}; download or convert it again",
         printable(tensor->name), origin, tensor->shape, shape);
  }
  taken_.insert(tensor);
  return *tensor;
}

std::vector<float> TensorSource::take_vector(const std::string& name, size_t size) {
  const Tensor& tensor = take(name, {size});
  std::vector<float> values(size);
  tensor.format->decode(tensor.bytes.data(), size, values.data());
  checkpoint_.release(tensor.bytes);
  return values;
}

float TensorSource::take_scalar(const std::string& name) {
  const Tensor* found = find(name);
  const Tensor& tensor = take(name, found != nullptr && found->shape.empty() ? found->shape : std::vector<size_t>{1});
  float value = 0;
  tensor.format->decode(tensor.bytes.data(), 1, &value);
  if (!std::isfinite(value)) fail("tensor '{}' is {}; the checkpoint is damaged, so download it again", name, value);
  return value;
}

void TensorSource::refuse_leftovers() const {
  for (const Tensor& tensor : checkpoint_.tensors()) {
    if (taken_.contains(&tensor) || is_unneeded(tensor.name)) continue;
    fail("{} has the unknown tensor '{}', and ignoring it could change the answer; use a plain export of the model",
         checkpoint_.path().string(), printable(tensor.name));
  }
}

}  // namespace lowbit
