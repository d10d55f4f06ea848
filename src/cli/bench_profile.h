#pragma once

#include <string_view>

#include "eval/ceilings.h"
#include "eval/speed.h"
#include "io/json.h"

// What `bench --profile` adds.
namespace lowbit {

Json profile_json(const SpeedSamples& samples, const Ceilings& ceilings);
void print_profile(std::string_view isa, int threads, const SpeedSamples& samples, const Ceilings& ceilings);

}  // namespace lowbit
