#include "model/load/tensor_source.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"
#include "io/printable.h"
#include "model/load/read_config.h"
#include "model/load/tensor_suffixes.h"

namespace lowbit {
namespace {

/// The name that a text-only ...ForCausalLM class would give the tensor.
std::string causal_model_name(std::string_view name) {
  name = without_wrappers(name);
  // The first BERT checkpoints have TensorFlow's names for a norm's weight and bias.
  if (name.ends_with("LayerNorm.gamma")) return "model." + with_suffix(name, "weight");
  if (name.ends_with("LayerNorm.beta")) return "model." + with_suffix(name, "bias");
  return fmt::format("{}{}{}", name.starts_with("lm_head.") ? "" : "model.", name, lacks_suffix(name) ? ".weight" : "");
}

bool is_in_part(std::string_view name, std::initializer_list<std::string_view> parts) {
  name = without_wrappers(name);
  return std::ranges::count(parts, name.substr(0, name.find('.'))) != 0;
}

/// GGUF's names lose their "v.", and Gemma 4's matrices the module that clamps them.
std::string tower_name(std::string_view name, bool gguf) {
  if (gguf) return std::string(name.substr(name.starts_with("v.") ? 2 : 0));
  constexpr std::string_view kClamped = ".linear.weight";
  if (!name.ends_with(kClamped)) return causal_model_name(name);
  return causal_model_name(fmt::format("{}.weight", name.substr(0, name.size() - kClamped.size())));
}

/// Tensors that do not affect the logits of text: towers for pictures and sound with their projectors, under their
/// names in folders and in Ollama's files, TRL's value head, RoPE tables and BERT's list of positions.
bool is_unneeded(std::string_view name) {
  name = without_wrappers(name);
  return is_in_tower(name) || is_in_part(name, {"audio_tower", "embed_audio", "a", "mm", "v_head"}) ||
         name.find("rotary_emb.") != std::string_view::npos || name == "embeddings.position_ids";
}

std::vector<size_t> squeezed(std::vector<size_t> shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

bool is_in_tower(std::string_view name) {
  return is_in_part(name, {"vision_tower", "vision_model", "visual", "vision_embedder", "embed_vision", "connector",
                           "multi_modal_projector", "v", "mm"}) &&
         !name.starts_with("mm.a.");
}

std::string_view without_wrappers(std::string_view name) {
  constexpr std::string_view kWrappers[] = {"model.", "language_model.", "text_model.",
                                            "bert.",  "roberta.",        "nomic_bert."};
  const auto is_wrapped_in = [&](std::string_view wrapper) { return name.starts_with(wrapper); };
  while (std::ranges::any_of(kWrappers, is_wrapped_in)) name.remove_prefix(name.find('.') + 1);
  return name;
}

TensorSource::TensorSource(const Checkpoint& checkpoint, bool is_tower)
    : checkpoint_(checkpoint), is_tower_(is_tower), views_(std::make_shared<GptOssExperts>(checkpoint)) {
  for (const Tensor& tensor : checkpoint.tensors()) add(tensor);
  for (const Tensor& tensor : views_->tensors()) add(tensor);
}

void TensorSource::add(const Tensor& tensor) {
  const bool gguf = checkpoint_.container() == Container::gguf;
  if (is_tower_) {
    if (is_in_tower(tensor.name)) tensors_.emplace(tower_name(tensor.name, gguf), &tensor);
    return;
  }
  if (is_unneeded(tensor.name) || (gguf && is_setting_tensor(tensor.name)) || views_->replaces(tensor)) {
    taken_.insert(&tensor);
    return;
  }
  const auto [entry, is_new] = tensors_.emplace(gguf ? tensor.name : causal_model_name(tensor.name), &tensor);
  if (is_new) return;
  fail("{} has both '{}' and '{}', which name the same weights; use a plain export of the model",
       checkpoint_.path().string(), printable(entry->second->name), printable(tensor.name));
}

void TensorSource::rename(const std::string& name, const std::string& new_name) {
  if (const auto entry = tensors_.extract(name)) tensors_.emplace(new_name, entry.mapped());
}

void TensorSource::rename_all(const std::string& prefix, const std::string& new_prefix) {
  while (has_any(prefix)) {
    const std::string name = tensors_.lower_bound(prefix)->first;
    rename(name, new_prefix + name.substr(prefix.size()));
  }
}

bool TensorSource::has_any(std::string_view prefix) const {
  const auto first = tensors_.lower_bound(prefix);
  return first != tensors_.end() && first->first.starts_with(prefix);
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

const Tensor& TensorSource::take_floats(const std::string& name, const std::vector<size_t>& shape,
                                        bool may_be_quantized) {
  const Tensor* found = find(name);
  const Tensor& tensor =
      take(name, found != nullptr && squeezed(found->shape) == squeezed(shape) ? found->shape : shape);
  const bool is_readable = tensor.format->is_float() || (may_be_quantized && !tensor.format->holds_trits());
  if (!is_readable || tensor.bytes.empty()) {
    fail("tensor '{}' in {} is not a list of floats; convert the model again", printable(tensor.name),
         checkpoint_.path().string());
  }
  return tensor;
}

std::vector<float> TensorSource::take_vector(const std::string& name, size_t size) {
  return read_vector(take(name, {size}));
}

std::vector<float> TensorSource::read_vector(const Tensor& tensor) const {
  std::vector<float> values(tensor.values());
  tensor.format->decode(tensor.bytes.data(), values.size(), values.data());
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

void TensorSource::pass_over(std::string_view prefix) {
  for (auto entry = tensors_.lower_bound(prefix); entry != tensors_.end() && entry->first.starts_with(prefix); ++entry)
    taken_.insert(entry->second);
}

void TensorSource::refuse_leftovers(std::string_view prefix) const {
  for (const auto& [name, tensor] : tensors_) {
    if (taken_.contains(tensor) || !name.starts_with(prefix)) continue;
    fail("{} has the unknown tensor '{}', and ignoring it could change the answer; use a plain export of the model",
         checkpoint_.path().string(), printable(tensor->name));
  }
}

}  // namespace lowbit
