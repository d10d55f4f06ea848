#pragma once

#include "cli/flags/generation_flags.h"
#include "cli/flags/model_flags.h"
#include "cli/flags/pacing_flags.h"
#include "cli/flags/prompt_flags.h"
#include "cli/flags/speculation_flags.h"

namespace lowbit {

/// The flags that run and chat share.
struct ReplyFlags {
  /// All but MODEL, which comes before a command's own.
  void declare(Options& options) {
    options.group("Chat template", [&] {
      chat_template.declare_system(options);
      chat_template.declare(options);
    });
    generation.declare(options);
    speculation.declare(options);
    pacing.declare(options);
    model.declare_running(options);
    model.declare_tower(options);
  }

  /// Refuses what is wrong before a model is downloaded.
  void check() const {
    speculation.check();
    pacing.check();
  }

  ModelFlags model;
  TemplateFlags chat_template;
  GenerationFlags generation;
  SpeculationFlags speculation;
  PacingFlags pacing;
};

}  // namespace lowbit
