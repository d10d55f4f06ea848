#pragma once

#include <lowbit.h>

#include "engine/engine.h"

namespace lowbit::capi {

/// Checks the options of a session or a scheduler, and fills in the model's defaults.
EngineOptions engine_options_of(const lowbit_model& model, const lowbit_session_options& given);

}  // namespace lowbit::capi
