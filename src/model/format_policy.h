#pragma once

#include <set>
#include <string>

#include "base/reporter.h"
#include "io/checkpoint.h"
#include "model/model.h"

namespace lowbit {

/// Decides the format that each matrix runs in, and tells the user of what they did not ask for.
class FormatPolicy {
 public:
  enum class Role { layer, head };

  FormatPolicy(const LoadOptions& options, Container container);

  const Format& choose(const Tensor& matrix, Role role);
  void announce(Reporter& reporter) const;

 private:
  const Format& fitting(const Format& wanted, const Tensor& matrix);

  /// Null keeps a matrix as it is.
  const Format* layers_ = nullptr;
  const Format* head_ = nullptr;
  bool layers_by_default_ = false;
  bool head_by_default_ = false;
  std::set<std::string> notices_;
};

}  // namespace lowbit
