#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/options.h"
#include "engine/generate.h"

namespace lowbit {

/// The sampling and stop flags, which override the model's defaults.
class GenerationFlags {
 public:
  void declare(Options& options);
  GenerationOptions applied_to(GenerationOptions defaults) const;
  void clear_stop_strings() { stop_strings_.clear(); }

 private:
  size_t max_tokens_ = kUnlimited;
  std::optional<double> temperature_;
  std::optional<size_t> top_k_;
  std::optional<double> top_p_;
  std::optional<double> min_p_;
  std::optional<double> repeat_penalty_;
  std::optional<double> presence_penalty_;
  std::optional<double> frequency_penalty_;
  std::optional<size_t> penalty_window_;
  size_t seed_ = kUnlimited;
  std::vector<std::string> stop_strings_;
  bool ignore_eos_ = false;
};

}  // namespace lowbit
