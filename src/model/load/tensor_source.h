#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/checkpoint.h"
#include "model/load/gpt_oss_experts.h"

namespace lowbit {

/// Strips the wrapper prefixes from a folder's tensor name. A base model saved alone has none, and a multimodal one has
/// "language_model." before or after "model.". An encoder with a head has its family's name.
std::string_view without_wrappers(std::string_view name);
/// Whether a tensor is of a vision tower or its projector, by its name in a folder or in GGUF.
bool is_in_tower(std::string_view name);

/// A checkpoint's tensors by name. It records which were taken, since ignoring one could change the logits.
class TensorSource {
 public:
  /// It has either the language model's tensors or the vision tower's.
  explicit TensorSource(const Checkpoint& checkpoint, bool is_tower = false);

  /// Names in a folder are normalized to those of a text-only ...ForCausalLM model, whatever class saved them.
  const Tensor* find(std::string_view name) const;
  /// Does nothing if there is no such tensor.
  void rename(const std::string& name, const std::string& new_name);
  /// Replaces the start of every name that has it. `new_prefix` must not start with `prefix`.
  void rename_all(const std::string& prefix, const std::string& new_prefix);
  /// Whether any tensor's name starts so.
  bool has_any(std::string_view prefix) const;

  /// A missing tensor, an unsupported type or a wrong shape is an Error. A leading 0 in `shape` matches any size.
  const Tensor& take(const std::string& name, std::vector<size_t> shape);
  /// Like `take`, but accepts any type.
  const Tensor& take_raw(const std::string& name, std::vector<size_t> shape);
  /// Takes floats of this shape, give or take dimensions of size 1.
  const Tensor& take_floats(const std::string& name, const std::vector<size_t>& shape, bool may_be_quantized = false);
  std::vector<float> take_vector(const std::string& name, size_t size);
  /// The values of a small tensor that has been taken.
  std::vector<float> read_vector(const Tensor& tensor) const;
  /// Takes one finite number, of shape [] or [1].
  float take_scalar(const std::string& name);

  /// Lets the checkpoint have tensors whose names start so, though nothing takes them.
  void pass_over(std::string_view prefix);
  /// An Error for a tensor whose name starts so, and which was neither taken nor passed over.
  void refuse_leftovers(std::string_view prefix = "") const;

  /// The tensors that this source has beside the checkpoint's own.
  const std::shared_ptr<const GptOssExperts>& views() const { return views_; }

 private:
  void add(const Tensor& tensor);

  const Checkpoint& checkpoint_;
  bool is_tower_;
  std::shared_ptr<const GptOssExperts> views_;
  std::map<std::string, const Tensor*, std::less<>> tensors_;
  std::set<const Tensor*> taken_;
};

}  // namespace lowbit
