#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace lowbit {

struct LayerSpec {};

/// A model's shape and arithmetic, whatever container it came in.
struct ModelSpec {
  std::string family;
  size_t vocabulary = 0;
  size_t trained_context = 0;
  size_t width = 0;
  size_t ffn_width = 0;
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;
  std::vector<LayerSpec> layers;
};

}  // namespace lowbit
