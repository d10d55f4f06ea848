#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "io/checkpoint.h"

namespace lowbit {

/// A gpt-oss folder's experts as other folders would have them: "experts.gate_proj", "up_proj" and "down_proj", each
/// with a weight [experts, outputs, inputs] and a bias [experts, outputs].
///
/// The folder interleaves gate and up. It has float weights transposed, and MXFP4 as "_blocks" beside "_scales".
class GptOssExperts {
 public:
  /// It is empty for any other checkpoint. The checkpoint must outlive it.
  explicit GptOssExperts(const Checkpoint& checkpoint);

  const std::deque<Tensor>& tensors() const { return views_; }
  bool replaces(const Tensor& tensor) const { return replaced_.contains(&tensor); }

 private:
  /// The outputs `first`, `first + stride` and so on of a stored projection.
  struct Part {
    std::string name;
    size_t first;
    size_t stride;
  };

  void add_bias(const Tensor& bias, const Part& part);
  void add_weights(const std::string& stored_name, const Tensor& bias, const Part& part);
  const Tensor& take(const std::string& name);
  void require(bool fits, const Tensor& tensor) const;

  const Checkpoint& checkpoint_;
  std::deque<Tensor> views_;
  std::deque<std::vector<std::byte>> biases_;
  std::set<const Tensor*> replaced_;
};

}  // namespace lowbit
