#pragma once

#include "model/binder.h"

namespace lowbit {

/// Adds a layer's share of LayerEmbeddings to the residual: norm(projection(activation(gate residual) * input)).
void add_layer_input(Binder& binder);

}  // namespace lowbit
