#pragma once

#include <array>
#include <span>
#include <string_view>

#include "model/load/config.h"
#include "model/spec.h"

namespace lowbit {

class Binder;

/// Attention and then an FFN, with Llama's names.
void add_llama_blocks(Binder& binder);

/// A number that only some families have. A zero in a GGUF file stands for the default.
struct FamilyKey {
  std::string_view gguf;  ///< Less the architecture.
  const char* config;
};

/// A family of models: its names, its settings and its blocks. Each has a file in arch/ and a row in family.cpp.
struct Family {
  std::string_view name;
  /// config.json's "model_type" and "architectures".
  std::array<std::string_view, 2> model_types;
  std::array<std::string_view, 2> classes;
  /// Empty if the family's GGUF files go by another's name.
  std::array<std::string_view, 2> gguf_architectures{};

  /// JSON: what the family's config class assumes for a missing key.
  std::string_view defaults = "{}";
  /// Adds the blocks of one layer.
  void (*add_blocks)(Binder& binder) = add_llama_blocks;
  /// Beside the keys that every GGUF file has.
  std::span<const FamilyKey> gguf_keys{};
  /// Its GGUF files order the rows of each query and key head so that RoPE's pairs are neighbours.
  bool gguf_interleaves_heads = false;
  /// Other programs read a sliding window from its GGUF files, so one may be written there.
  bool gguf_records_window = false;
  /// Other programs multiply every projection by the "scale" tensor beside it, so one may be written there.
  bool gguf_scales_matrices = false;
  /// Its folders may have RoPE turn only part of each head. transformers ignores that setting for the other families.
  bool has_partial_rope = false;
  /// Its safetensors files hold each norm's weights less one.
  bool stores_norms_less_one = false;
  /// Adjusts what the common settings gave.
  void (*refine)(const Config& config, ModelSpec& spec) = nullptr;
};

std::span<const Family* const> all_families();
/// By GGUF's general.architecture. Null for one that we lack.
const Family* find_gguf_family(std::string_view architecture);

/// An architecture that we lack is an Error that names it and those that work.
const Family& find_family(const Config& config);

}  // namespace lowbit
