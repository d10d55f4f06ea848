#pragma once

#include "engine/pacing/pacer.h"
#include "io/json.h"
#include "lab/eval/speed.h"

namespace lowbit {

/// Decodes for `seconds`, and gives the rate, temperature and energy over time. Sequences start again after
/// `speed.generate` tokens or at the end of the context, so that the work stays the same. If `prints`, a table grows
/// on standard output meanwhile.
Json sustain(Context& context, Pacer& pacer, const ThreadPool& pool, const SpeedOptions& speed, double seconds,
             bool prints);

}  // namespace lowbit
