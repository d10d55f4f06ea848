#pragma once

#include <set>
#include <string>

#include "base/reporter.h"
#include "io/checkpoint.h"
#include "model/model.h"
#include "model/packing.h"

namespace lowbit {

/// Decides the number formats that each matrix runs in, and tells the user of what they did not ask for.
class FormatPolicy {
 public:
  enum class Role { layer, head };

  /// Only a folder of float weights is quantized without being asked.
  FormatPolicy(const LoadOptions& options, bool is_float_folder);

  const Format& choose(const SourceRows& rows, Role role);
  const Encoding& encoding_for(const Format& format) const;
  Activations activations_for(Role role) const;
  void announce(Reporter& reporter) const;

 private:
  const Format& convert(const SourceRows& rows, Role role);
  const Format& fitting(const Format& wanted, const SourceRows& rows);

  /// Null keeps a matrix as it is.
  const Format* layers_ = nullptr;
  const Format* head_ = nullptr;
  Activations activations_;
  const Encoding* ternary_encoding_;
  bool layers_by_default_ = false;
  bool head_by_default_ = false;
  std::set<std::string> notices_;
};

}  // namespace lowbit
