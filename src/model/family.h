#pragma once

#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "model/load/config.h"
#include "model/spec.h"
#include "model/tensor_name.h"

namespace lowbit {

class Binder;
struct EncoderInputs;

/// Attention and then an FFN, with Llama's names.
void add_llama_blocks(Binder& binder);

inline constexpr TensorName kUsualFinalNorm{"model.norm", "output_norm"};

/// A GGUF key that only some families have, or read in a way of their own: a flag, a number or a list of whole numbers.
/// A zero stands for the default.
struct FamilyKey {
  std::string_view gguf;  ///< Less the architecture.
  const char* config;
  bool is_flag = false;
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
  TensorName final_norm = kUsualFinalNorm;
  TensorName embedding{"model.embed_tokens", "token_embd"};
  /// What a folder has before a layer's number.
  std::string_view layer_prefix = "model.layers.";
  /// Set for an encoder such as BERT, which is always an embedder or a reranker: binds what is added to its embeddings.
  EncoderInputs (*bind_encoder_inputs)(Binder& binder) = nullptr;
  /// For a family that shares its model type with another: whether these settings are its own.
  bool (*claims)(const Config& config) = nullptr;
  /// Each pair is an older name of a setting, and then its usual one.
  std::span<const std::pair<const char*, const char*>> older_keys{};
  /// Beside the keys that every GGUF file has.
  std::span<const FamilyKey> gguf_keys{};
  /// The RoPE scaling of a GGUF file that gives a factor and no type.
  std::string_view gguf_rope_scaling = "linear";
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
  /// Its checkpoints may have a PredictionLayer, whose blocks are those of one more layer with attention.
  bool may_have_prediction_layer = false;
  /// Adjusts what the common settings gave.
  void (*refine)(const Config& config, ModelSpec& spec) = nullptr;
  /// For writing GGUF: adds the values of `gguf_keys` to the common settings, under their names in a config.
  void (*add_gguf_settings)(const Config& config, const ModelSpec& spec, Json& settings) = nullptr;
  /// Set for the stack of a TowerFamily, which takes the tensors that a language model passes over.
  bool is_tower = false;
};

std::span<const Family* const> all_families();
/// By GGUF's general.architecture. Null for one that we lack.
const Family* find_gguf_family(std::string_view architecture);

/// An architecture that we lack is an Error that names it and those that work.
const Family& find_family(const Config& config);

}  // namespace lowbit
