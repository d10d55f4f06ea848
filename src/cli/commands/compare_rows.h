#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/options.h"
#include "lab/compare/variant.h"

namespace lowbit {

/// The flags that choose a comparison's rows.
class RowFlags {
 public:
  void declare(Options& options);

  /// With every name checked.
  std::vector<Variant> variants() const;

 private:
  std::vector<VariantParts> starting_rows() const;

  std::vector<std::string> rows_;
  std::vector<std::string> files_;
  std::vector<std::string> formats_;
  std::vector<std::string> settings_;
  std::map<std::string, std::vector<std::string>> choices_;  ///< By part.
  bool rotates_keys_ = false;
};

}  // namespace lowbit
