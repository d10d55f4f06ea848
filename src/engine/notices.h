#pragma once

#include "base/reporter.h"
#include "model/context.h"

namespace lowbit {

/// The roundings that apply though the user named no format for them.
struct DefaultRoundings {
  bool activations = false;
  bool kv = false;
};

/// Tells of those, of a screened head, of a wasteful cache, and of a context that the model was not trained for.
/// `options` are the context's.
void announce_settings(const Context& context, const ContextOptions& options, DefaultRoundings defaults,
                       Reporter& reporter);

}  // namespace lowbit
