#include "lab/selftest/tiny_model.h"

#include <fmt/format.h>

#include "base/checksum.h"
#include "base/float_mode.h"
#include "formats/catalog.h"
#include "io/checkpoint.h"
#include "io/gguf_writer.h"
#include "kernels/kernel.h"
#include "lab/selftest/random_weights.h"
#include "model/context.h"
#include "model/model.h"

namespace lowbit {
namespace {

constexpr size_t kVocabulary = 43;
constexpr size_t kWidth = 64;
constexpr size_t kHeadWidth = 64;
/// The inputs of the output and down projections: one block of the formats with the largest blocks.
constexpr size_t kInnerWidth = 256;
constexpr size_t kLayers = 2;
/// Long enough to reach every prefill kernel. Decode then crosses into a second chunk of the KV cache.
constexpr size_t kPromptTokens = kChunk - 1;
constexpr size_t kDecodeSteps = 3;

struct SeededMatrix {
  const char* name;
  size_t outputs;
  size_t inputs;
  const Format* formats[kLayers];
};

// A row of one ternary block has one scale, so it is loaded for the ternary kernels.
constexpr SeededMatrix kLayerMatrices[] = {
    {"attn_q", kInnerWidth, kWidth, {&formats::kQ4_0, &formats::kMxFp4}},
    {"attn_k", kHeadWidth, kWidth, {&formats::kF16, &formats::kQ5_1}},
    {"attn_v", kHeadWidth, kWidth, {&formats::kQ5_0, &formats::kBF16}},
    {"attn_output", kWidth, kInnerWidth, {&formats::kQ4_K, &formats::kQ6_K}},
    {"ffn_gate", kInnerWidth, kWidth, {&formats::kIQ4_NL, &formats::kQ2_0}},
    {"ffn_up", kInnerWidth, kWidth, {&formats::kQ4_1, &formats::kNvFp4Direct}},
    {"ffn_down", kWidth, kInnerWidth, {&formats::kTQ2_0, &formats::kQ2_K}},
};

class SeededGguf {
 public:
  SeededGguf() {
    writer_.add_string("general.architecture", "llama");
    writer_.add_u32("llama.block_count", kLayers);
    writer_.add_u32("llama.context_length", 2 * kChunk);
    writer_.add_u32("llama.embedding_length", kWidth);
    writer_.add_u32("llama.feed_forward_length", kInnerWidth);
    writer_.add_u32("llama.attention.head_count", kInnerWidth / kHeadWidth);
    writer_.add_u32("llama.attention.head_count_kv", 1);
    writer_.add_u32("llama.attention.key_length", kHeadWidth);

    add("token_embd", formats::kQ8_0, {kVocabulary, kWidth}, 1);
    add("output_norm", formats::kF32, {kWidth}, 2);
    for (size_t layer = 0; layer < kLayers; ++layer) {
      const std::string prefix = fmt::format("blk.{}.", layer);
      for (const char* norm : {"attn_norm", "ffn_norm"}) add(prefix + norm, formats::kF32, {kWidth}, 2);
      for (const SeededMatrix& matrix : kLayerMatrices) {
        add(prefix + matrix.name, *matrix.formats[layer], {matrix.outputs, matrix.inputs}, 0.2F);
      }
    }
  }

  std::string file() const { return writer_.header() + data_; }

 private:
  void add(const std::string& name, const Format& format, const std::vector<size_t>& shape, float magnitude) {
    const size_t count = shape.size() == 1 ? shape[0] : shape[0] * shape[1];
    const size_t start = data_.size();
    writer_.add_tensor(name + ".weight", shape, *format.gguf_type, format.bytes_for(count));
    data_.resize(start + round_up(format.bytes_for(count), GgufWriter::kDefaultAlignment));
    format.encode(random_floats(count, random_, magnitude).data(), count, reinterpret_cast<std::byte*>(&data_[start]));
  }

  std::mt19937 random_ = seeded_random();
  GgufWriter writer_;
  std::string data_;
};

void hash_logits(Context& context, Checksum& checksum) {
  std::mt19937 random = seeded_random();
  std::vector<Row> rows;
  for (size_t position = 0; position < kPromptTokens + kDecodeSteps; ++position) {
    rows.push_back({0, position, static_cast<Token>(random() % kVocabulary), true});
    if (position + 1 < kPromptTokens) continue;
    checksum.add(std::as_bytes(context.step(rows)));
    rows.clear();
  }
}

}  // namespace

constinit const std::string_view TinyModel::kKnownHash = "6c1c74d2415831a0";

TinyModel::TinyModel() {
  const StandardFloatMode mode;
  gguf_ = SeededGguf().file();
}

std::string TinyModel::logits_hash(std::string_view isa, ThreadPool& pool) const {
  const Checkpoint checkpoint(std::as_bytes(std::span(gguf_)), "the built-in model");
  Reporter silent;
  const Model model(checkpoint, {.isa = std::string(isa)}, pool, silent);
  Checksum checksum;
  for (const char* kv : {"f16", "q4_0,int8"}) {
    Context context(model, pool, {.kv = kv});
    hash_logits(context, checksum);
  }
  return fmt::format("{:016x}", checksum.value());
}

}  // namespace lowbit
