#pragma once

#include <cstddef>
#include <vector>

#include "model/context.h"
#include "model/profile.h"

namespace lowbit {

struct SpeedOptions {
  size_t prompt = 512;    ///< 0 skips prefill.
  size_t generate = 128;  ///< Steps of decode; 0 skips it.
  size_t depth = 0;       ///< Tokens already in the cache when either phase starts.
  size_t parallel = 1;    ///< Sequences in each step of decode.
  size_t repeats = 3;
};

/// Tokens per second in each repeat; decode counts those of all the sequences.
struct SpeedSamples {
  std::vector<double> prefill;
  std::vector<double> decode;
  size_t peak_kv_bytes = 0;
  /// Summed over all repeats. Empty without a profile.
  Profile prefill_profile;
  Profile decode_profile;
};

/// An Error unless the context is long enough for both phases.
void check_fits(const SpeedOptions& options, const Context& context);

/// Times the model alone, on seeded token ids, after a short warm-up. `profile` is the context's, if it has one.
SpeedSamples measure_speed(Context& context, const SpeedOptions& options, Profile* profile = nullptr);

}  // namespace lowbit
