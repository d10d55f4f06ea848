#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/checkpoint.h"

namespace lowbit {

/// A checkpoint's tensors by name, with a record of which were taken: one that is left over would change the answer.
class TensorSource {
 public:
  explicit TensorSource(const Checkpoint& checkpoint);

  /// A folder's tensors go by the names that a text-only causal model gives them, whatever class saved them.
  const Tensor* find(std::string_view name) const;
  /// Does nothing if there is no such tensor.
  void rename(const std::string& name, const std::string& new_name);

  /// A tensor that is missing, of a type that we lack or of another shape is an Error. A leading 0 fits any size.
  const Tensor& take(const std::string& name, std::vector<size_t> shape);
  /// The same, of any type.
  const Tensor& take_raw(const std::string& name, std::vector<size_t> shape);
  std::vector<float> take_vector(const std::string& name, size_t size);
  /// The values of a vector that has been taken.
  std::vector<float> read_vector(const Tensor& tensor) const;
  /// One finite number, with or without a dimension.
  float take_scalar(const std::string& name);

  void refuse_leftovers() const;

 private:
  const Checkpoint& checkpoint_;
  std::map<std::string, const Tensor*, std::less<>> tensors_;
  std::set<const Tensor*> taken_;
};

}  // namespace lowbit
