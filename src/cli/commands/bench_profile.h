#pragma once

#include <string_view>

#include "io/json.h"
#include "lab/eval/ceilings.h"
#include "lab/eval/speed.h"

// What `bench --profile` adds.
namespace lowbit {

Json profile_json(const SpeedSamples& samples, const Ceilings& ceilings);
void print_profile(std::string_view isa, int threads, const SpeedSamples& samples, const Ceilings& ceilings);

}  // namespace lowbit
