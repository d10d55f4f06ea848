#pragma once

#include <string_view>

#include "base/error.h"
#include "base/option_names.h"

namespace lowbit {

/// An Error for a prediction layer that cannot be used. It says how to run the model without one.
[[noreturn]] inline void fail_on_prediction_layer(std::string_view fault) {
  fail("the prediction layer is unusable ({} leaves it out): {}", option_name("no_mtp"), fault);
}

}  // namespace lowbit
