#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/flags/generation_flags.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/pacing_flags.h"
#include "cli/flags/prompt_flags.h"
#include "cli/flags/speculation_flags.h"
#include "server/models/loaded_models.h"

namespace lowbit {

/// The flags of serve that say which models it offers, and how each is loaded and run.
class ServedModelFlags {
 public:
  void declare(Options& options);
  /// Checks the flags, and downloads the models that they name if need be.
  std::vector<OfferedModel> locate();
  /// This and the reporter must outlive the result.
  LoadingOptions loading(Reporter& reporter) const;

  const SchedulerOptions& scheduling() const { return scheduling_; }

 private:
  std::unique_ptr<ServedModel> load(const OfferedModel& model, const SchedulerOptions& scheduling,
                                    Reporter& reporter) const;

  std::vector<std::string> names_;
  std::vector<std::string> aliases_;
  ModelFlags model_;
  TemplateFileFlag template_file_;
  std::optional<std::string> chat_template_;
  GenerationFlags generation_;
  SpeculationFlags speculation_;
  PacingFlags pacing_;
  bool admits_unlisted_ = false;

  SchedulerOptions scheduling_;
  std::optional<size_t> parallel_;
  std::optional<size_t> cache_megabytes_;
  std::optional<double> idle_seconds_;
  size_t most_loaded_ = 0;
};

}  // namespace lowbit
