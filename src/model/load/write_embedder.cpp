#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "model/load/embedder_file_names.h"
#include "model/load/embedder_files.h"
#include "model/load/write_config.h"

namespace lowbit {

void write_gguf_embedder(const Checkpoint& checkpoint, const ModelPlan& plan, GgufWriter& gguf) {
  if (!plan.spec.embedder) return;
  const EmbedderSpec& spec = *plan.spec.embedder;
  const std::string_view architecture = gguf_family(plan.family).gguf_architectures[0];
  const auto add_number = [&](std::string_view key, size_t value) {
    gguf.add_u32(fmt::format("{}.{}", architecture, key), static_cast<uint32_t>(value));
  };
  if (plan.spec.pools()) {
    const auto* type = std::find(std::begin(kGgufPoolings) + 1, std::end(kGgufPoolings), spec.pooling);
    add_number("pooling_type", spec.reranks ? kGgufRanks : type == std::end(kGgufPoolings) ? 0 : type - kGgufPoolings);
  }
  if (const auto& inputs = plan.stack->encoder_inputs)
    gguf.add_u32("tokenizer.ggml.token_type_count", static_cast<uint32_t>(inputs->types->size() / plan.spec.width));
  for (size_t i = 0, inputs = plan.spec.width; i < spec.dense.size() && !spec.reranks; ++i) {
    add_number(spec.dense[i].gguf + "_feat_in", inputs);
    inputs = plan.stack->pooler.dense[i].weights->size() / inputs;
    add_number(spec.dense[i].gguf + "_feat_out", inputs);
  }

  const auto add_file = [&](const std::string& name, const Json& json) {
    gguf.add_string(std::string(kFileKeyPrefix) + name, json.dump());
  };
  Json modules = checkpoint.read_json(kModulesFile);
  for (const std::string& name : checkpoint.file_names()) {
    if (name.ends_with("/config.json")) add_file(name, checkpoint.read_json(name));
  }
  // Without modules, a GGUF file would be normalized, and a bare encoder's folder is not.
  if (modules.is_null() && !spec.reranks) {
    modules = Json::array({{{"type", "Pooling"}, {"path", "1_Pooling"}}});
    add_file("1_Pooling/config.json", {{"pooling_mode", "mean"}});
  }
  if (!modules.is_null()) add_file(kModulesFile, modules);
  Json lengths = {{"max_seq_length", std::min(spec.max_tokens, plan.spec.trained_context)},
                  {"do_lower_case", spec.lowers_case}};
  if (spec.yes) lengths["modality_config"]["message"] = Json::object();
  add_file(kLengthFile, lengths);
  add_file(kPromptsFile, {{"prompts", spec.prompts},
                          {"default_prompt_name", spec.default_prompt},
                          {"activation_fn", spec.scores_by_sigmoid ? "Sigmoid" : "Identity"}});
}

}  // namespace lowbit
