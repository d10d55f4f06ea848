#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "support/temp_folder.h"

namespace lowbit {

/// A folder with a Mistral of two layers and seeded weights.
class TinyCheckpoint {
 public:
  static constexpr size_t kVocabulary = 50;
  static constexpr size_t kLayers = 2;
  static constexpr size_t kKvWidth = 32;

  /// A window of 0 is none.
  explicit TinyCheckpoint(size_t window) {
    folder_.write("config.json", fmt::format(R"({{"model_type": "mistral", "hidden_size": {}, "intermediate_size": {},
        "num_hidden_layers": {}, "num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": 2048,
        "sliding_window": {}, "tie_word_embeddings": true}})",
                                             kWidth, kFfnWidth, kLayers, window));
    add_matrix("model.embed_tokens", kVocabulary, kWidth);
    add_norm("model.norm");
    for (size_t layer = 0; layer < kLayers; ++layer) add_layer(fmt::format("model.layers.{}.", layer));
    header_.back() = '}';
    const uint64_t size = header_.size();
    folder_.write("model.safetensors", bytes_of(size) + header_ + data_);
  }

  const std::filesystem::path& path() const { return folder_.path(); }

 private:
  static constexpr size_t kWidth = 64;
  static constexpr size_t kFfnWidth = 96;

  template <class Number>
  static std::string bytes_of(Number number) {
    return {reinterpret_cast<const char*>(&number), sizeof number};
  }

  void add_layer(const std::string& prefix) {
    add_norm(prefix + "input_layernorm");
    add_matrix(prefix + "self_attn.q_proj", kWidth, kWidth);
    add_matrix(prefix + "self_attn.k_proj", kKvWidth, kWidth);
    add_matrix(prefix + "self_attn.v_proj", kKvWidth, kWidth);
    add_matrix(prefix + "self_attn.o_proj", kWidth, kWidth);
    add_norm(prefix + "post_attention_layernorm");
    add_matrix(prefix + "mlp.gate_proj", kFfnWidth, kWidth);
    add_matrix(prefix + "mlp.up_proj", kFfnWidth, kWidth);
    add_matrix(prefix + "mlp.down_proj", kWidth, kFfnWidth);
  }

  void add_norm(std::string_view name) { add(name, std::to_string(kWidth), kWidth, 1); }

  void add_matrix(std::string_view name, size_t outputs, size_t inputs) {
    add(name, fmt::format("{}, {}", outputs, inputs), outputs * inputs, 0);
  }

  void add(std::string_view name, std::string_view shape, size_t count, float mean) {
    const size_t start = data_.size();
    for (size_t i = 0; i < count; ++i) data_ += bytes_of(mean + static_cast<float>(random_() % 512) / 1024 - 0.25F);
    header_ += fmt::format(R"("{}.weight": {{"dtype": "F32", "shape": [{}], "data_offsets": [{}, {}]}},)", name, shape,
                           start, data_.size());
  }

  TempFolder folder_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  std::string header_ = "{";
  std::string data_;
};

}  // namespace lowbit
