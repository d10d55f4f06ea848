// Promises that hold for any model, tried on seeded ones. A failure names its seed.

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "convert/pack.h"
#include "convert/unpack.h"
#include "io/gguf_writer.h"
#include "io/text_file.h"
#include "lab/selftest/random_weights.h"
#include "model/context.h"
#include "model/model.h"
#include "support/temp_folder.h"
#include "text/tokenizer.h"
#include "text/tokenizer/unicode.h"

namespace lowbit {
namespace {

class Property : public testing::TestWithParam<unsigned> {
 protected:
  size_t between(size_t least, size_t most) { return least + random_() % (most - least + 1); }

  template <class Item>
  Item one_of(std::initializer_list<Item> items) {
    return items.begin()[between(0, items.size() - 1)];
  }

  /// A Llama of any shape, with each matrix in any format that fits it.
  std::filesystem::path write_any_model() {
    const size_t width = one_of({40, 64, 96, 256});
    const size_t ffn = one_of({24, 32, 160, 256});
    const size_t head = one_of({8, 32, 48});
    const size_t kv_heads = between(1, 2);
    const size_t heads = kv_heads * between(1, 3);
    gguf_.add_string("general.architecture", "llama");
    gguf_.add_u64("llama.block_count", 1);
    gguf_.add_u64("llama.context_length", 256);
    gguf_.add_u64("llama.embedding_length", width);
    gguf_.add_u64("llama.feed_forward_length", ffn);
    gguf_.add_u64("llama.attention.head_count", heads);
    gguf_.add_u64("llama.attention.head_count_kv", kv_heads);
    gguf_.add_u64("llama.attention.key_length", head);
    add_matrix("token_embd", between(1, 70), width);
    for (const char* norm : {"output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"}) {
      add_tensor(norm, format_named("f32"), {width});
    }
    add_matrix("blk.0.attn_q", heads * head, width);
    for (const char* name : {"blk.0.attn_k", "blk.0.attn_v"}) add_matrix(name, kv_heads * head, width);
    add_matrix("blk.0.attn_output", width, heads * head);
    for (const char* name : {"blk.0.ffn_gate", "blk.0.ffn_up"}) add_matrix(name, ffn, width);
    add_matrix("blk.0.ffn_down", width, ffn);
    return folder_.write("model.gguf", gguf_.header() + data_);
  }

  /// The logits of a text that depends on the model alone, in steps of at most `longest_step` rows.
  std::vector<float> logits(const std::filesystem::path& path, const ContextOptions& options, size_t longest_step) {
    constexpr size_t kLength = 80;
    ThreadPool threads(static_cast<int>(between(1, 3)));
    const Model model(Checkpoint(path), {}, threads, silent_);
    Context context(model, threads, options);
    std::vector<float> all;
    for (size_t at = 0; at < kLength;) {
      std::vector<Row> rows(std::min(between(1, longest_step), kLength - at));
      for (Row& row : rows) {
        row = {0, at, static_cast<Token>(at * at % model.spec().vocabulary), true};
        ++at;
      }
      const std::span<const float> step = context.step(rows);
      all.insert(all.end(), step.begin(), step.end());
    }
    return all;
  }

  std::string any_text(size_t characters) {
    std::string text;
    for (size_t i = 0; i < characters; ++i) {
      const size_t anything = between(0, 1) == 0 ? between(0, 0xD7FF) : between(0xE000, 0x10FFFF);
      append_character(text, static_cast<char32_t>(one_of<size_t>({'a', 'b', 'a', ' ', ' ', '\n', '7', anything})));
    }
    return text;
  }

  std::mt19937 random_{GetParam()};
  TempFolder folder_;
  ThreadPool pool_{2};
  Reporter silent_;
  GgufWriter gguf_;

 private:
  void add_matrix(const std::string& name, size_t outputs, size_t inputs) {
    std::vector<const Format*> fitting;
    for (const Format* format : writable_formats()) {
      const bool is_plain_gguf = format->gguf_type && find_gguf_format(*format->gguf_type) == format;
      if (is_plain_gguf && format->tensor_trailer_bytes == 0 && inputs % format->block_values == 0) {
        fitting.push_back(format);
      }
    }
    add_tensor(name, *fitting[between(0, fitting.size() - 1)], {outputs, inputs});
  }

  void add_tensor(const std::string& name, const Format& format, const std::vector<size_t>& shape) {
    const size_t count = shape.size() == 1 ? shape[0] : shape[0] * shape[1];
    std::string bytes(gguf_padded(format.bytes_for(count)), '\0');
    format.encode(random_floats(count, random_, 0.5F).data(), count, reinterpret_cast<std::byte*>(bytes.data()));
    gguf_.add_tensor(name + ".weight", shape, *format.gguf_type, format.bytes_for(count));
    data_ += bytes;
  }

  static size_t gguf_padded(size_t bytes) { return round_up(bytes, GgufWriter::kDefaultAlignment); }

  std::string data_;
};

INSTANTIATE_TEST_SUITE_P(Seed, Property, testing::Range(0U, 40U));

TEST_P(Property, PackingKeepsTheLogitsAndUnpackingGivesTheSource) {
  const std::filesystem::path source = write_any_model();
  const std::filesystem::path packed = folder_.path() / "model.lowbit";
  const Checkpoint checkpoint(source);
  const Target& target = target_named(one_of({"portable", "avx2", "avx512", "i8mm"}));
  pack_model(checkpoint, plan_model(checkpoint, {}, pool_, silent_), target, packed, pool_, silent_);
  EXPECT_EQ(logits(packed, {}, 80), logits(source, {}, 80));
  const Unpacked unpacked = unpack_model(Checkpoint(packed), folder_.path() / "back.gguf", true, pool_, silent_);
  EXPECT_TRUE(read_file(unpacked.files[0]) == read_file(source));
}

TEST_P(Property, AnyBatchSplitGivesTheSameLogits) {
  const std::filesystem::path model = write_any_model();
  const std::string kv = one_of({"f32", "f16", "q8_0", "int8", "hif4", "e4m3", "q4_0,f16"});
  EXPECT_EQ(logits(model, {.batch = between(1, 80), .kv = kv}, between(2, 80)), logits(model, {.kv = kv}, 1));
}

TEST_P(Property, EncodedTextDecodesToItself) {
  std::vector<std::string> tokens(256);
  std::vector<std::string> merges;
  for (int byte = 0; byte < 256; ++byte) tokens[byte] = spell_bytes(std::string(1, static_cast<char>(byte)));
  std::vector<std::string> common = {"a", "b", spell_bytes(" "), spell_bytes("\xE4")};
  while (merges.size() < 30) {
    const std::string left = common[between(0, common.size() - 1)];
    const std::string right = common[between(0, 3)];
    if (std::ranges::find(common, left + right) != common.end()) continue;
    merges.push_back(fmt::format("{} {}", left, right));
    tokens.push_back(common.emplace_back(left + right));
  }
  gguf_.add_string("tokenizer.ggml.model", "gpt2");
  gguf_.add_string("tokenizer.ggml.pre", one_of({"gpt-2", "smollm", "smaug-bpe", "gpt-4o"}));
  gguf_.add_array("tokenizer.ggml.tokens", tokens);
  gguf_.add_array("tokenizer.ggml.token_type", std::vector<int32_t>(tokens.size(), 1));
  gguf_.add_array("tokenizer.ggml.merges", merges);
  const Tokenizer tokenizer(Checkpoint(folder_.write("vocabulary.gguf", gguf_.header()), Parts::text_only));
  const std::string text = any_text(between(0, 400));
  EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)), text);
}

}  // namespace
}  // namespace lowbit
