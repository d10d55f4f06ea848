#pragma once

#include "io/checkpoint.h"
#include "model/family.h"
#include "model/model.h"

namespace lowbit {

/// Packs an adapter's factors in f32, for a model that was loaded from `base`. Whichever container each is in, rows and
/// columns are put in the model's order. A tensor that fits none of the model's matrices is an Error that names it.
Adapter load_adapter(const AdapterOption& file, const Checkpoint& base, const Family& family, const Model& model);

}  // namespace lowbit
