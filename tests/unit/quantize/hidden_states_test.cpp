#include "lab/quantize/hidden_states.h"

#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "io/checkpoint.h"
#include "model/context.h"
#include "model/load/read_config.h"
#include "support/temp_folder.h"

namespace lowbit {
namespace {

/// A folder with two layers of seeded weights, under the names that the config's family gives them.
class FamilyFolder : public TempFolder {
 public:
  static constexpr size_t kVocabulary = 50;

  explicit FamilyFolder(std::string_view settings) {
    const std::string config = fmt::format(R"({{{}, "hidden_size": 64, "intermediate_size": 96, "head_dim": 32,
        "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1, "tie_word_embeddings": true}})",
                                           settings);
    write("config.json", config);
    shapes_ = {{"model.embed_tokens", {kVocabulary, 64}}, {"model.norm", {64}}};
    for (const int layer : {0, 1}) add_layer(layer, find_family(parse_config(config)).layer);
    write_weights();
  }

 private:
  void add_layer(int layer, const LayerNames& names) {
    const auto add = [&](std::initializer_list<TensorName> tensors, const std::vector<size_t>& shape) {
      for (const TensorName& name : tensors) {
        if (name.hugging_face.empty()) continue;
        const auto [entry, is_new] =
            shapes_.emplace(fmt::format("model.layers.{}.{}", layer, name.hugging_face), shape);
        if (!is_new) entry->second[0] += shape[0];
      }
    };
    add({names.attention_norm, names.attended_norm, names.post_attention_norm, names.ffn_norm, names.post_ffn_norm},
        {64});
    add({names.query_norm, names.key_norm}, {32});
    add({names.hidden_norm}, {96});
    add({names.query, names.output}, {64, 64});
    add({names.key, names.value}, {32, 64});
    add({names.gate, names.up}, {96, 64});
    add({names.down}, {64, 96});
  }

  void write_weights() const {
    std::mt19937 random(shapes_.size());
    std::string header = "{";
    std::string data;
    for (const auto& [name, shape] : shapes_) {
      const size_t start = data.size();
      const bool is_norm = shape.size() == 1;
      for (size_t i = 0; i < shape[0] * (is_norm ? 1 : shape[1]); ++i) {
        const float value = static_cast<float>(random() % 512) / 1024 + (is_norm ? 0.75F : -0.25F);
        data.append(reinterpret_cast<const char*>(&value), sizeof value);
      }
      header += fmt::format(R"("{}.weight": {{"dtype": "F32", "shape": {}, "data_offsets": [{}, {}]}},)", name, shape,
                            start, data.size());
    }
    header.back() = '}';
    const uint64_t size = header.size();
    write("model.safetensors", std::string(reinterpret_cast<const char*>(&size), sizeof size) + header + data);
  }

  std::map<std::string, std::vector<size_t>> shapes_;
};

/// By layer and site, every token's values in turn.
using SiteValues = std::map<std::pair<size_t, Site>, std::vector<float>>;

Observer recorder(SiteValues& seen) {
  return [&seen](size_t layer, Site site, const Matrix& rows) {
    std::vector<float>& values = seen[{layer, site}];
    for (size_t row = 0; row < rows.rows; ++row) values.insert(values.end(), rows[row], rows[row] + rows.columns);
  };
}

SiteValues seen_by_decoder(const Checkpoint& checkpoint, const CalibrationTokens& tokens, ThreadPool& pool) {
  Reporter silent;
  const Model model(checkpoint, {.weights = "int8-g32", .head = "keep"}, pool, silent);
  SiteValues seen;
  Context context(model, pool, {.length = tokens.context, .kv = "f32", .observer = recorder(seen)});
  std::vector<Row> rows;
  rows.reserve(tokens.ids.size());
  for (size_t i = 0; i < tokens.ids.size(); ++i)
    rows.push_back({i / tokens.window, i % tokens.window, tokens.ids[i], true});
  context.step(rows);
  return seen;
}

SiteValues seen_by_calibration(const Checkpoint& checkpoint, const CalibrationTokens& tokens, ThreadPool& pool) {
  constexpr Site kInputs[kStageCount] = {Site::attention_input, Site::output_input, Site::ffn_input, Site::down_input};
  Reporter silent;
  const ModelPlan plan = plan_model(checkpoint, {.weights = "keep"}, pool, silent);
  const ModelReader reader(checkpoint, plan, {isa_named(""), pool});
  SiteValues seen;
  HiddenStates states(reader, tokens, recorder(seen));
  for (size_t index = 0; index < plan.spec.layers.size(); ++index) {
    const DenseLayer layer = reader.read_layer(index);
    for (size_t stage = 0; stage < kStageCount; ++stage) {
      recorder(seen)(index, kInputs[stage], states.enter(layer, stage));
      states.leave(layer, stage, StageLinears(layer.stages[stage], reader.processor()));
    }
  }
  return seen;
}

TEST(HiddenStates, HaveTheDecodersBitsInEveryFamily) {
  constexpr const char* kFamilies[] = {
      R"("model_type": "llama")",
      R"("model_type": "mistral", "sliding_window": 9)",
      R"("model_type": "qwen2", "use_sliding_window": true, "sliding_window": 9, "max_window_layers": 1)",
      R"("model_type": "qwen3")",
      R"("model_type": "smollm3", "no_rope_layers": [0, 1])",
      R"("model_type": "gemma3_text", "sliding_window": 9, "sliding_window_pattern": 2)",
      R"("model_type": "phi3", "partial_rotary_factor": 0.125, "original_max_position_embeddings": 32,
         "rope_scaling": {"type": "longrope", "short_factor": [1, 2], "long_factor": [3, 5]})",
      R"("model_type": "PanguEmbedded", "rms_norm_eps": 1e-5, "max_position_embeddings": 256)",
      R"("model_type": "bitnet")",
      R"("model_type": "llama", "architectures": ["BitnetForCausalLM"])"};
  CalibrationTokens tokens{.ids = {}, .window = 70, .context = 70};
  for (size_t i = 0; i < 90; ++i) tokens.ids.push_back(static_cast<Token>((i * i + i / 3) % FamilyFolder::kVocabulary));
  ThreadPool pool(2);
  for (const char* settings : kFamilies) {
    SCOPED_TRACE(settings);
    const FamilyFolder folder(settings);
    const Checkpoint checkpoint(folder.path());
    const SiteValues expected = seen_by_decoder(checkpoint, tokens, pool);
    EXPECT_EQ(expected.size(), 2 * kSiteCount);
    EXPECT_TRUE(seen_by_calibration(checkpoint, tokens, pool) == expected);
  }
}

TEST(ModelReader, RefusesALayerWithoutSevenProjections) {
  const FamilyFolder folder(R"("model_type": "llama")");
  const Checkpoint checkpoint(folder.path());
  ThreadPool pool(1);
  Reporter silent;
  ModelPlan plan = plan_model(checkpoint, {}, pool, silent);
  plan.matrices.push_back(plan.matrices.front());
  const ModelReader reader(checkpoint, plan, {isa_named(""), pool});
  EXPECT_THAT([&] { reader.read_layer(0); }, testing::ThrowsMessage<Error>(testing::HasSubstr("has 8 projections")));
}

}  // namespace
}  // namespace lowbit
